"""Front ends whose arithmetic is a graph, so that the compiler's kernels do it on every core."""

from abc import abstractmethod
from functools import cached_property

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType
from helia_aot.air.graph import Graph, Model, Tensor
from helia_aot.registry import RegistryContext
from helia_aot.transforms.inference import infer
from packager.frontends.framed import FramedFrontEnd


class CompiledFrontEnd(FramedFrontEnd):
    """The frames are gathered straight into a state tensor, which is the graph's second output."""

    @abstractmethod
    def add_steps(self, steps: Builder, frames: Tensor) -> Tensor:
        """The column, from one row that holds its frames and the padding."""

    def make_model(self, main: Graph) -> Model:
        return Model({"model": main})

    @cached_property
    def model(self) -> Model:  # type: ignore[override]
        shape, steps = (1, self.span + self.padding_floats), Builder()
        gathered = Tensor("frames", DType.FLOAT32, shape, is_state=True)
        column = self.add_steps(steps, steps.columns(gathered, self.skipped))
        return inferred(self.make_model(Graph("front end", [], [column, gathered], steps.nodes)))


def inferred(model: Model) -> Model:
    infer(model, RegistryContext.default())
    return model
