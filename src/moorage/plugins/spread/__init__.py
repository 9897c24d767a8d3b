"""The two selectors, which share one search for clusters that meet spread constraints."""
