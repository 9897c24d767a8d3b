"""Plans and explanations as text, Markdown, HTML, JSON and YAML."""
