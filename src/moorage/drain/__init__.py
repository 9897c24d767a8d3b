"""`moorage drain`: sets a cluster's taint, and follows or previews what the descheduler makes of it."""
