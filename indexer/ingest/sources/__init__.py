"""Sources and their documents: directories, archives, mailboxes, record files and web archives."""
