"""Which tests get an issue, what it says, and what people do to it. It is sent by `posts`."""
