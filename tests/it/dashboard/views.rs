use serde_json::Value;

use super::demo;
use crate::support::repository;

/// A query as Grafana sends it, for one choice of its variables.
fn interpolate(query: &Value) -> String {
    let chosen = [
        ("project", "examples"),
        ("branch", "main"),
        ("module", "fir"),
        ("target", "gfx90a"),
        ("kernel", "fir"),
    ];
    let range = "time between now() - interval '90 days' and now()";
    let query = query.as_str().unwrap().replace("$__timeFilter(time)", range);
    chosen.iter().fold(query, |query, (name, value)| {
        query.replace(&format!("${{{name}:sqlstring}}"), &format!("'{value}'"))
    })
}

#[test]
fn grafana_gets_its_figures_from_the_views_alone() {
    let server = demo();
    let mut session = server.database().session();
    session.execute(
        "create role grafana;
         grant usage on schema wavegauge_views to grafana;
         grant select on all tables in schema wavegauge_views to grafana;
         set role grafana",
    );
    assert_eq!(session.number("has_table_privilege('public.tokens', 'select')::int"), 0);

    let file = std::fs::read(repository("grafana/dashboards/wavegauge.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&file).unwrap();
    let mut rows = |query: &Value| session.count(&format!("({}) answer", interpolate(query)));
    let variables = dashboard["templating"]["list"].as_array().unwrap();
    let choices: Vec<i64> = variables.iter().map(|variable| rows(&variable["query"])).collect();
    assert_eq!(choices, [1, 3, 5, 1, 1]);
    for panel in dashboard["panels"].as_array().unwrap() {
        let found = rows(&panel["targets"][0]["rawSql"]);
        assert!(if panel["type"] == "table" { found > 0 } else { found == 12 }, "{panel}");
    }

    let trend = server.get("/v1/projects/examples/trends").expect(200);
    let points = trend["points"].as_array().unwrap();
    let history = "wavegauge_views.kernel_history where branch = 'main'";
    assert_eq!(session.count(history), points.len() as i64);
    for figure in ["waves", "total_vgprs", "vgpr_spills", "lds_bytes"] {
        let sum: i64 = points.iter().map(|point| point[figure].as_i64().unwrap()).sum();
        assert_eq!(
            session.number(&format!("select sum({figure}) from {history}")),
            sum,
            "{figure}"
        );
    }
    let spills =
        "select vgpr_spills from wavegauge_views.commit_history where commit = 'fir-40-taps'";
    assert_eq!(session.number(spills), 28);
}
