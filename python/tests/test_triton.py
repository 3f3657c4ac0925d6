"""Real Triton compiles these kernels. Nothing here launches one."""

import json
import multiprocessing
import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import triton
import triton.language as tl
import wavegauge
from kernels import TARGET, compile_softmax, softmax
from triton.compiler import ASTSource
from wavegauge.triton import advise, fault, prune, record

# One wave that is held to 64 VGPRs has no room for a row of this size.
SPILLS = 8192


def modules(folder):
    return sorted(report["module"] for report in wavegauge.analyze_all(folder))


def run_pytest(*flags):
    tests = "import pytest, kernels\n@pytest.mark.parametrize('n', [256, 512])\ndef test(n): kernels.compile_softmax(n)"
    Path("test_it.py").write_text(tests)
    here = f"pythonpath={Path(__file__).parent}"
    subprocess.run([sys.executable, "-m", "pytest", "-o", here, "--wavegauge-record=out", *flags], check=True)


def compile_namesake(module, scale):
    """Another function that is called `scaled`."""
    source = f"import triton, triton.language as tl\n@triton.jit\ndef scaled(x): tl.store(x, tl.load(x) {scale})"
    Path(f"{module}.py").write_text(source)
    function = runpy.run_path(f"{module}.py", run_name=module)["scaled"]
    return triton.compile(ASTSource(function, {"x": "*fp32"}), target=TARGET)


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
    assert modules("kernels") == ["softmax/w2-s2", "softmax/w4-s2-BLOCK=256", "softmax/w4-s2-BLOCK=512"]


def test_a_recording_uses_the_warm_cache_and_then_leaves_triton_as_it_was():
    cache = os.environ["TRITON_CACHE_DIR"]
    files = compile_softmax(256).metadata_group
    with record("kernels"):
        assert compile_softmax(256).metadata_group == files
    assert modules("kernels") == modules(cache) == ["softmax"]
    assert (os.environ["TRITON_CACHE_DIR"], triton.knobs.cache.manager_class) == (cache, None)


def test_kernels_of_one_name_are_named_by_what_they_are_in_any_order():
    compilers = [
        lambda: compile_softmax(256),
        lambda: compile_softmax(256, wgp_cu_mode="cu"),
        lambda: compile_softmax(256, llvm_fn_attrs="amdgpu-sched-strategy=max-ilp"),
        lambda: compile_namesake("thirds", "/ 3.0"),
        lambda: compile_namesake("doubles", "* 2.0"),
    ]
    for folder, order in [("forth", compilers), ("back", compilers[::-1])]:
        with record(folder):
            for compile_one in order:
                compile_one()
    assert modules("forth") == [
        "scaled/w4-s2-doubles.scaled",
        "scaled/w4-s2-thirds.scaled",
        "softmax/w4-s2-wgp_cu_mode=cu",
        "softmax/w4-s2-wgp_cu_mode=wgp",
        "softmax/w4-s2-wgp_cu_mode=wgp-llvm_fn_attrs=amdgpu-sched-strategy,max-ilp",
    ]
    assert wavegauge.compare("forth", "back")["summary"]["unchanged"] == 5


def test_a_recording_pairs_with_the_cache_and_with_one_whose_manifests_name_its_modules():
    with record("kernels"):
        kernels = [compile_softmax(block) for block in (256, 1024, 4096)]
    for number, kernel in enumerate(kernels):
        folder = Path(f"listed/{number}")
        folder.mkdir(parents=True)
        files = [Path(shutil.copy(kernel.metadata_group[f"softmax.{it}"], folder)).name for it in ("hsaco", "json")]
        manifest = {"modules": [{"name": f"softmax(*fp32,*fp32,BLOCK={number})/num_warps=4", "files": files}]}
        (folder / "wavegauge-manifest.json").write_text(json.dumps(manifest))
    for base in [os.environ["TRITON_CACHE_DIR"], "listed"]:
        comparison = wavegauge.compare(base, "kernels")
        assert (comparison["verdict"], comparison["summary"]["unchanged"]) == ("pass", 3)
    with record("kernels"):
        for block in (256, 1024, 32768):
            compile_softmax(block)
    assert wavegauge.compare("listed", "kernels")["summary"]["regressed"] == 1


def compile_in_worker(block, cache):
    """As Inductor's workers do, it takes the cache's folder from each task."""
    os.environ["TRITON_CACHE_DIR"] = cache
    compile_softmax(block)


def test_other_processes_are_recorded_even_if_they_started_first():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        workers.submit(os.getpid).result()
        with record("kernels"):
            workers.submit(compile_in_worker, 256, os.environ["TRITON_CACHE_DIR"]).result()
            child = [sys.executable, "-c", "import kernels; kernels.compile_softmax(512)"]
            subprocess.run(child, cwd=Path(__file__).parent, check=True)
            compile_softmax(1024)
    assert modules("kernels") == [f"softmax/w4-s2-{block}" for block in (1024, 256, 512)]


@pytest.mark.parametrize("flags", [[], ["--numprocesses=2"]])
def test_pytest_records_on_request(flags):
    with record("out"):
        compile_softmax(64)
    run_pytest(*flags)
    assert modules("out") == ["softmax/w4-s2-BLOCK=256", "softmax/w4-s2-BLOCK=512"]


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
