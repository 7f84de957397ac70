"""Everything that touches pymoo: problems, seeding, injection, recording and the valley follower."""
