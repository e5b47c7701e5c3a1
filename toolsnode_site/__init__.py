"""The Django project: settings, accounts, the API root, the `toolsnode` command and the demo."""
