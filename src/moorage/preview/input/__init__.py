"""Files and a live control plane to identified objects."""
