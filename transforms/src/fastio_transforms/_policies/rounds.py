"""The base of policies, which change each sample in rounds: a warp or a change of colour each."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, warn
from pyfastio.fields import Field, Image

from .._colour.jitter import Adjustments, recolour, white_level
from .._geometry.warping import Warp, WarpingOp
from .._kernels import adjustments as adjust
from .._shared.defaults import plain, was_given
from .._shared.linking import by_row
from .._shared.settings import On
from .._shared.sheets import Drawing, draw

_TIMM_FILL = {Image: 128}


class Round(NamedTuple):
    warp: Warp
    codes: np.ndarray
    values: np.ndarray  # torchvision's solarizing threshold is a share of white, and timm's a level


class Policy(WarpingOp):
    """It is torchvision's, or timm's if it has a `config`."""

    _REPLACED: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, interpolation: Any, fill: Any, on: On, config: str | None = None, *replaced: Any
    ) -> None:
        """`replaced` has the values of the arguments that `config` stands for."""
        for name, value in zip(self._REPLACED, replaced, strict=True):
            setattr(self, name, plain(value) if config is None or was_given(value) else None)
        if config is not None:
            self.config: Any = config
            interpolation = interpolation if was_given(interpolation) else "random"
        super().__init__(interpolation, fill, on)
        self._checked()
        if config is not None and "mstdinf" in config:
            warn(
                f"config={config!r} draws levels evenly, as timm's manual says, but timm itself "
                "skips the part 'mstdinf'. Leave it out to train as timm does, or write 'mstd101' "
                "in a RandAugment string, which is even in both."
            )

    @property
    def _follows_timm(self) -> bool:
        return getattr(self, "config", None) is not None

    @property
    def _fill(self) -> Any:
        return _TIMM_FILL if self.fill is None and self._follows_timm else self.fill

    def _from_config(self, config: str) -> Any:
        """What `_moves` needs to know of timm's string."""
        raise UsageError(f"{self._title} takes no config")

    def _from_arguments(self) -> Any:
        """What `_moves` needs to know of torchvision's arguments."""

    def _checked(self) -> Any:
        if not self._follows_timm:
            return self._from_arguments()
        for name in self._REPLACED:
            if (value := getattr(self, name)) is not None:
                raise UsageError(
                    f"config={self.config!r} settles the whole policy, so leave out "
                    f"{name}={value!r}, or else the config"
                )
        return self._from_config(self.config)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._settings = self._checked()
        images = [name for name in names if isinstance(fields[name], Image)]
        self._white = {name: white_level(name, fields[name]) for name in images}
        for name, white in self._white.items():
            if self._follows_timm and white != 255:
                raise UsageError(
                    f"{name!r} is uint16, but timm's changes are defined for uint8; convert it "
                    "first, or leave out the config"
                )
        return super()._declare(fields, names)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        ((_, _, rounds),) = parameters
        self._change(chunk, names, rounds)

    def _change(self, chunk: Chunk, names: Sequence[str], rounds: Sequence[Round]) -> None:
        for warp, codes, values in rounds:
            self._warp(chunk, names, warp)
            chosen = codes != adjust.NONE
            for name, white in self._white.items():
                if self._follows_timm:
                    from .._kernels.enhancing import enhance

                    steps = by_row(np.float64, codes, values)
                    draw(chunk, name, Drawing(enhance, steps, chosen=chosen))
                else:
                    levels = np.where(codes == adjust.SOLARIZE, values * white, values)
                    recolour(chunk, name, Adjustments(by_row(np.float64, codes, levels), chosen))
