"""Who may see and change what: views, approval, and content from outside."""
