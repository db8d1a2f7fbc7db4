"""Results as text, JSON, HTML and exports. Views compute nothing."""
