"""Found as ``cumm`` after `install_as_spconv`, unless the real one is installed."""

from xsparse.torch.stand_ins import publish
from xsparse.torch.stand_ins.cumm import MODULES

if __name__ == "cumm":
    publish(MODULES)
