from django.middleware.locale import LocaleMiddleware


class ReaderMiddleware(LocaleMiddleware):
    """Answer in the reader's language and time zone."""
