//! Joins the JSON or JUnit reports of shards.

use quick_junit::Report;
use serde_json::{Map, Value};

use super::shard::ShardLabel;
use crate::pack::{Part, ShardError};

const JUNIT_NAME: &str = "hlslkit validate";

/// The name of a JUnit report. It holds the shard, for which JUnit has no other place.
pub(super) fn junit_name(label: Option<ShardLabel>) -> String {
    label.map_or(JUNIT_NAME.into(), |label| format!("{JUNIT_NAME} {}", serde_json::json!(label)))
}

pub(crate) fn junit_label(report: &Report) -> Option<ShardLabel> {
    serde_json::from_str(report.name.as_ref()?.as_str().strip_prefix(JUNIT_NAME)?).ok()
}

pub(crate) fn json_label(report: &Map<String, Value>) -> Option<ShardLabel> {
    serde_json::from_value(report.get("part")?.clone()).ok()
}

/// The joined suites and tests are sorted by name.
pub(crate) fn junit(reports: Vec<(String, Report)>) -> Result<Report, ShardError> {
    Part::require_all(
        reports.iter().map(|(name, report)| (name.as_str(), junit_label(report).map(|label| label.part))),
    )?;
    let mut suites = std::collections::BTreeMap::new();
    for suite in reports.into_iter().flat_map(|(_, report)| report.test_suites) {
        let (properties, tests): &mut (Vec<_>, Vec<_>) =
            suites.entry(suite.name.as_str().to_owned()).or_default();
        for property in suite.properties {
            if !properties.contains(&property) {
                properties.push(property);
            }
        }
        tests.extend(suite.test_cases);
    }
    let mut merged = Report::new(JUNIT_NAME);
    for (name, (properties, mut tests)) in suites {
        tests.sort_by(|a, b| a.name.as_str().cmp(b.name.as_str()));
        let mut suite = quick_junit::TestSuite::new(name);
        suite.add_properties(properties).add_test_cases(tests);
        merged.add_test_suite(suite);
    }
    Ok(merged)
}

/// Counts add up, and failures are sorted by shader and id.
pub(crate) fn json(reports: Vec<(String, Map<String, Value>)>) -> Result<Map<String, Value>, ShardError> {
    Part::require_all(
        reports.iter().map(|(name, report)| (name.as_str(), json_label(report).map(|label| label.part))),
    )?;
    let mut merged = Map::new();
    let of_one_shard = ["part", "pack", "modules", "timings"];
    for (key, value) in reports
        .into_iter()
        .flat_map(|(_, report)| report)
        .filter(|(key, _)| !of_one_shard.contains(&key.as_str()))
    {
        match (merged.get_mut(&key), value) {
            (Some(Value::Number(sum)), Value::Number(more)) => {
                *sum = sum.as_u64().unwrap_or(0).saturating_add(more.as_u64().unwrap_or(0)).into()
            }
            (Some(Value::Array(all)), Value::Array(more)) => all.extend(more),
            (Some(Value::Bool(everywhere)), Value::Bool(here)) => *everywhere &= here,
            (Some(Value::String(all)), Value::String(text)) if !all.contains(&text) => {
                *all = format!("{all}; {text}")
            }
            (Some(_), _) => {}
            (None, value) => _ = merged.insert(key, value),
        }
    }
    for list in merged.values_mut().filter_map(Value::as_array_mut) {
        list.sort_by_cached_key(|entry| (entry["shader"].as_str().map(String::from), entry["id"].as_u64()));
    }
    Ok(merged)
}
