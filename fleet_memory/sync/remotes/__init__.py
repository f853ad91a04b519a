"""The kinds of remote: any git repository, or the hub that this device serves."""
