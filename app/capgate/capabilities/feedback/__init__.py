"""Ratings of jobs. They count towards a skill's record, and change nothing else. A person may make a memory of one."""
