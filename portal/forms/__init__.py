"""Forms gather what people type. Whether it makes sense is for `scheduler` to say."""
