"""Every call of a capability is a job: `admit` accepts it, `step` advances it, `finish` ends it."""
