"""Found as ``cumm`` after `install_as_spconv`, unless the real one is installed."""

from xsparse.torch._spconv.names import CUMM, publish

if __name__ == "cumm":
    publish(CUMM)
