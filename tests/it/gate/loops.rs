//! Harm to a hot loop, found alike by the command line and by the service.

use serde_json::{Value, json};

use super::kernel;
use crate::support::{self, Server, run};

/// Assembly for a kernel whose loop loads a tile and multiplies, with its wait before or after the load.
fn product(is_pipelined: bool) -> String {
    let load = "global_load_dwordx4 v[0:3], v4, s[0:1]\n";
    let wait = ".loc 1 12\ns_waitcnt vmcnt(0)\n";
    let work = "v_mfma_f32_16x16x16_f16 v[8:11], v[6:7], v[6:7], v[8:11]\n".repeat(8);
    let order = if is_pipelined { [wait, load] } else { [load, wait] }.concat();
    let code = format!(".file 1 \"gemm.hip\"\n.La:\n{order}{work}s_cbranch_scc1 .La\ns_endpgm");
    kernel("gemm", 40).replace("s_endpgm", &code)
}

#[test]
fn the_service_finds_the_same_harm_and_stores_the_loops_figures() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start();
    for (commit, is_pipelined) in [("base", true), ("head", false)] {
        std::fs::write(folder.path().join(format!("{commit}.s")), product(is_pipelined)).unwrap();
        server.upload(commit, "name=gemm", product(is_pipelined));
    }
    server.finish_jobs();
    let arguments = ["compare", "--format", "json", "base.s", "head.s"];
    let local = run(support::wavegauge().current_dir(&folder).args(arguments));
    let local: Value = serde_json::from_str(&local.stdout).unwrap();
    let served = server.compare("base=base&head=head");

    assert_eq!(local["kernels"][0]["causes"], json!(["pipelining-lost"]));
    assert_eq!(local["kernels"][0]["source"], json!({"file": "gemm.hip", "line": 12}));
    for field in ["causes", "noted", "harm", "source", "head"] {
        assert_eq!(served["kernels"][0][field], local["kernels"][0][field], "{field}");
    }
    let stored = "wavegauge_views.kernel_history where loop_cycles = 128 and loop_cover_percent";
    let mut session = server.database().session();
    assert_eq!([100, 0].map(|percent| session.count(&format!("{stored} = {percent}"))), [1, 1]);
}
