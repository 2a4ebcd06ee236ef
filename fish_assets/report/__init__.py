"""The page's shell, its maps and its figures. Each system writes its own section."""
