"""Outside programs that play or engrave ABC, and HTML pages."""
