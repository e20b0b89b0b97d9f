"""Brings machine code into this process, from LLVM IR or from an object file."""

from __future__ import annotations

import functools

from ._deferred import uninterrupted


class MachineCode:
    """A linked object file. Its code is freed with this object, so keep it while that may run.

    Make one under `uninterrupted`. It may call the C library and Python's C interface.
    """

    def __init__(self, object_file: bytes, *names: str) -> None:
        import llvmlite.binding as llvm

        from . import _target

        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target.machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.addresses: dict[str, int] = {
            name: self._engine.get_global_value_address(name) for name in names
        }
        if missing := [name for name in names if not self.addresses[name]]:
            raise LookupError(f"the code does not define {missing}")


def link_ir(source: str, *names: str, passes: int = 2) -> MachineCode:
    """Compile LLVM IR for this processor, and find the addresses of `names` in it.

    `passes` is the level of the optimiser that runs before instructions are selected, 0 to 3. The
    object code is kept on disk.
    """

    def link() -> MachineCode:
        from ._cache import cached

        build = functools.partial(compile_ir, source, passes)
        return MachineCode(cached("kernel", (source, passes), ["_linker"], build), *names)

    return uninterrupted(link)


def compile_ir(source: str, passes: int) -> bytes:
    """Return the object file of LLVM IR. Call this under `uninterrupted`."""
    import llvmlite.binding as llvm

    from . import _target

    module, machine = llvm.parse_assembly(source), _target.machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if passes:
        options = llvm.create_pipeline_tuning_options(passes)
        # What comes here has its vectors already, and these only add time and code.
        options.loop_vectorization = options.loop_interleaving = options.loop_unrolling = False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))
