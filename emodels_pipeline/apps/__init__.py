"""What people and programs talk to: the command line, the web app and the MCP server."""
