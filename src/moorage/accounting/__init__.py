"""Who used what: counted by the leader, stored by the day, and added up for `moorage usage`."""
