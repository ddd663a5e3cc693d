//! A benchmark as JSON, CSV, a table and a page.

use std::fmt::Write as _;

use serde::Serialize;

use super::json::{self, ValidationSummary};
use super::validation::Replay;
use crate::harness::{BASELINE_VERSION, Measurement, Timings};
use crate::manifest::{Choices, Manifest, Winner};
use crate::permutation::Values;

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    measurement: &'a Measurement,
    values: Values<'a>,
}

#[derive(Serialize)]
pub(crate) struct Summary<'a> {
    version: u32,
    device: &'a str,
    software: bool,
    copy_gb_per_s: Option<f64>,
    regressions: usize,
    results: Vec<Row<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    winners: &'a [Winner],
    validation: ValidationSummary<'a>,
}

impl<'a> Summary<'a> {
    pub(crate) fn new(
        manifest: &'a Manifest,
        timings: &'a Timings,
        winners: &'a [Winner],
        replay: Replay,
    ) -> Self {
        let row = |measurement: &'a Measurement| {
            Some(Row { measurement, values: manifest.shader(&measurement.shader)?.values(measurement.id) })
        };
        Self {
            version: BASELINE_VERSION,
            device: &timings.report.device.name,
            software: timings.report.device.is_software,
            copy_gb_per_s: timings.copy_gb_per_s,
            regressions: timings.regressions(),
            results: timings.measurements.iter().filter_map(row).collect(),
            winners,
            validation: json::validation(manifest, &timings.report, replay),
        }
    }

    pub(crate) fn csv(&self) -> String {
        let mut csv = String::from(
            "shader,id,values,case,median_ns,low_ns,high_ns,samples,bytes,gb_per_s,share_of_copy,pipeline_ns,registers,baseline_ns,regressed\r\n",
        );
        for Row { measurement, values } in &self.results {
            let estimate = measurement.estimate;
            let cells = [
                text_cell(&measurement.shader),
                number_cell(measurement.id),
                text_cell(&values.to_string()),
                text_cell(&measurement.case),
                number_cell(estimate.median_ns),
                number_cell(estimate.low_ns),
                number_cell(estimate.high_ns),
                number_cell(estimate.samples),
                number_cell(measurement.bytes),
                number_cell(measurement.gb_per_s),
                number_cell(measurement.share_of_copy),
                number_cell(measurement.pipeline_ns),
                number_cell(measurement.registers),
                number_cell(measurement.baseline_ns),
                measurement.regressed.to_string(),
            ];
            csv += &cells.join(",");
            csv += "\r\n";
        }
        csv
    }

    /// The data's `<` are escaped, so that no name can end the script element that holds it.
    pub(crate) fn html(&self) -> String {
        include_str!("bench.html")
            .replace("DATA_GOES_HERE", &serde_json::json!(self).to_string().replace('<', r"\u003c"))
    }

    pub(crate) fn table(&self) -> String {
        let software =
            if self.software { " (a software device: its times say little about a GPU)" } else { "" };
        let copy =
            self.copy_gb_per_s.map_or_else(String::new, |copy| format!(", which copies at {copy:.0} GB/s"));
        let mut table = format!("{}{software}{copy}\n", self.device);
        if self.winners.is_empty() {
            table += "    median        ±      GB/s  of copy  registers  baseline  case\n";
            for row in &self.results {
                table += &row.line();
            }
        }
        for Winner { shader, values, tuning, ties, speedup } in self.winners {
            let spell = |choices: &Choices| {
                choices.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
            };
            let speedup =
                speedup.map_or_else(String::new, |speedup| format!(", {speedup:.2}× the default's speed"));
            let _ = writeln!(
                table,
                "{}: {}{speedup}",
                format!("{shader} {}", spell(values)).trim_end(),
                spell(tuning)
            );
            for tie in ties {
                let _ = writeln!(table, "    ties with {}", spell(tie));
            }
        }
        table
    }
}

/// A spreadsheet would run a cell that starts like a formula, so such a cell gets a leading `'`.
fn text_cell(text: &str) -> String {
    let prefix = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{prefix}{}\"", text.replace('"', "\"\""))
}

/// Numbers are spelled as in the JSON report, and a missing one leaves its cell empty.
fn number_cell(number: impl Into<serde_json::Value>) -> String {
    number.into().as_number().map_or_else(String::new, ToString::to_string)
}

impl Row<'_> {
    fn line(&self) -> String {
        let measurement = self.measurement;
        let cell = |value: Option<f64>, spell: fn(f64) -> String| value.map_or_else(|| "-".into(), spell);
        let (divisor, unit) = if measurement.estimate.median_ns < 1e6 { (1e3, "µs") } else { (1e6, "ms") };
        format!(
            "{:7.2} {unit}  {:6.1}%  {:>8}  {:>7}  {:>9}  {:>8}  {} [{}]{}\n",
            measurement.estimate.median_ns / divisor,
            measurement.estimate.spread() * 100.0,
            cell(measurement.gb_per_s, |speed| format!("{speed:.1}")),
            cell(measurement.share_of_copy, |share| format!("{:.0}%", share * 100.0)),
            cell(measurement.registers.map(|count| count as f64), |count| count.to_string()),
            cell(
                measurement.baseline_ns.map(|before| measurement.estimate.median_ns / before - 1.0),
                |change| format!("{:+.1}%", change * 100.0)
            ),
            format!("{} {}", measurement.shader, self.values).trim_end(),
            measurement.case,
            if measurement.regressed { "  REGRESSED" } else { "" },
        )
    }
}
