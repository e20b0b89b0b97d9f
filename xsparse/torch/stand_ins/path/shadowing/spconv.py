"""Found as ``spconv`` after `install_as_spconv`, by this process and by those that it starts."""

from xsparse.torch.stand_ins import publish
from xsparse.torch.stand_ins.spconv.names import MODULES

if __name__ == "spconv":
    publish(MODULES)
