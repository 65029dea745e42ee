"""Labels from a spider's items: finding each value on its page, and leaving out what is not there."""
