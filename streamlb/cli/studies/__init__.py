"""The studies of `streamlb measure NAME`: each module that defines a click `command` is one."""
