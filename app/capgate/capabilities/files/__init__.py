"""What the drive and sites share: paths, entries, archives and passwords."""
