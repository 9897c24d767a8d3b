"""What is going on in a control plane, as its objects say it. Nothing is decided here."""
