"""Files: their bytes in S3, their facts in Postgres, and the links to them."""
