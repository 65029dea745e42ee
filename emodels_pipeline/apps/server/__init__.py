"""One service over HTTP, in AutoExtract's protocol and in the Zyte API's."""
