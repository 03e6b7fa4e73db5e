"""The op table: what each op accepts, what it returns and how it is computed."""
