"""The one kind of exception that is shown to users as it is."""


class UserError(Exception):
    """A problem that the user can mend. The message names the file, the cause and what to do."""
