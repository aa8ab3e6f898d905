"""What a tenant's agents have learnt, kept where its people can see it, correct it and take it back."""
