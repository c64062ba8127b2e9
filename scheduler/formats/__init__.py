"""Tables and archives as bytes on disk. Nothing here touches the database."""
