"""The refusal for a model that compiles, but that no sensor's row can hold."""

from helia_aot.air.graph import Model
from helia_aot.compiler import CompileOptions, compile_model
from packager.base.errors import InputError


class NotAClassifier(InputError):
    """`advice` says what to do if it is a sensor classifier after all."""

    def with_budget(self, file_name: str, model: Model) -> InputError:
        module = compile_model(model, CompileOptions())
        return InputError(
            f"{file_name} cannot be packed as a sensor classifier: {self.problem}",
            f"{self.advice}\nIt needs {module.weights_bytes:,} bytes of flash for its weights and "
            f"{module.ram_bytes:,} bytes of RAM. To call it from your own C, use "
            "`bento-pack compile MODEL -o DIR --prefix P`.".lstrip(),
        )
