"""`distutils.errors`."""


class DistutilsError(Exception):
    pass


class DistutilsFileError(DistutilsError):
    pass
