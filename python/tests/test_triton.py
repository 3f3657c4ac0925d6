"""Real Triton compiles these kernels. Nothing here launches one."""

import subprocess
import sys
from pathlib import Path

import triton
import triton.language as tl
import wavegauge
from kernels import TARGET, compile_softmax, softmax
from wavegauge.triton import advise, fault, prune, record

# One wave that is held to 64 VGPRs has no room for a row of this size.
SPILLS = 8192


def modules(folder):
    return sorted(report["module"] for report in wavegauge.analyze_all(folder))


def name(block, num_warps=4):
    return f"softmax(*fp32,*fp32,BLOCK={block})/num_warps={num_warps},num_stages=2"


def test_a_compiled_kernel_is_analysed_with_its_launch():
    kernel = compile_softmax(1024)
    (function,) = wavegauge.analyze(kernel)["functions"]
    assert function["resources"]["dynamic_lds_bytes"] == kernel.metadata.shared > 0
    assert function["occupancy"]["workgroup_size"] == 256
    assert wavegauge.compare(kernel, compile_softmax(32768))["verdict"] == "regression"


def test_a_recording_has_each_configuration_once_and_nothing_from_before():
    with record("kernels"):
        compile_softmax(64)
    with record("kernels"):
        for block, num_warps in [(256, 4), (256, 2), (512, 4), (256, 4)]:
            compile_softmax(block, num_warps)
    compile_softmax(128)
    assert modules("kernels") == [name(256, 2), name(256), name(512)]


def test_pytest_records_on_request():
    Path("test_it.py").write_text("from kernels import compile_softmax\ndef test(): compile_softmax(256)\n")
    here = f"pythonpath={Path(__file__).parent}"
    subprocess.run([sys.executable, "-m", "pytest", "-o", here, "--wavegauge-record", "out", "test_it.py"], check=True)
    assert modules("out") == [name(256)]


def test_advice_is_what_triton_compiles_and_is_not_recorded():
    kernel = compile_softmax(4096, num_warps=1, waves_per_eu=8)
    with record("kernels") as folder:
        advice = advise(kernel)
    assert list(folder.iterdir()) == []
    best = advice["options"][0]
    assert (best["basis"], best["vgpr_spills"]) == ("measured", 0)
    options = {"num_warps": 1, "waves_per_eu": 8, **best["change"]}
    (function,) = wavegauge.analyze(compile_softmax(4096, **options))["functions"]
    assert advice["vgpr_spills"] > 0 and best["total_vgprs"] == function["resources"]["total_vgprs"]


def test_a_kernel_at_full_occupancy_gets_no_option():
    advice = advise(compile_softmax(256))
    assert advice["options"] == []
    assert [trial["change"] for trial in advice["rejected"]] == [{"num_warps": 8}, {"num_warps": 2}]


class Driver:
    """Enough of a GPU for Triton to compile for."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, _):
        return 0

    def get_current_target(self):
        return TARGET


def test_an_autotuner_keeps_only_what_does_not_spill():
    triton.runtime.driver.set_active(Driver())

    def kept(*blocks):
        configs = [triton.Config({"BLOCK": block, "waves_per_eu": 8}, num_warps=1) for block in blocks]
        tuner = prune(triton.autotune(configs, key=[])(softmax))
        tuner.nargs = dict.fromkeys(["rows", "out"], triton.runtime.jit.MockTensor(tl.float32))
        return [config.kwargs["BLOCK"] for config in tuner.prune_configs({"grid": (1,), "warmup": False})]

    assert kept(256, SPILLS, 512) == [256, 512]
    assert kept(SPILLS) == [SPILLS]
    assert fault(compile_softmax(16384), min_waves=8).startswith("it has")
