"""Found as ``spconv`` after `install_as_spconv`, by this process and by those that it starts."""

from xsparse.torch._spconv.names import SPCONV, publish

if __name__ == "spconv":
    publish(SPCONV)
