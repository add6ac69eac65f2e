//! `woodlot tune`: the setting that uses least energy.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};

#[derive(Args)]
#[command(group(ArgGroup::new("grid").required(true).multiple(true)))]
pub struct Arguments {
    /// Values to try, for {NAME} in the command and $NAME in its environment; several make a grid
    #[arg(long = "try", value_name = "NAME=A,B,...", group = "grid", value_parser = values)]
    lists: Vec<(String, Vec<String>)>,
    /// Also try these SM clocks, or a spread of them (needs root)
    #[arg(long, value_name = "MHZ,...", group = "grid", num_args = 0..=1, value_delimiter = ',')]
    clocks: Option<Vec<u32>>,
    /// Also try these power limits, or a spread of them (needs root)
    #[arg(long, value_name = "WATTS,...", group = "grid", num_args = 0..=1, value_delimiter = ',')]
    power_limits: Option<Vec<u32>>,
    /// How much slower than the fastest the best setting may be, such as 5% [default: any]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    max_slowdown: Option<f64>,
    /// Measure until each 95% interval is within this of its mean [default: 2%]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    precision: Option<f64>,
    /// Measure each setting at most this often [default: 20]
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    /// Start no measurement after this long, such as 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,
    /// Repeat a short program until one measurement has lasted this long [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    min_time: Option<Duration>,
    /// Measure each setting's first run too
    #[arg(long)]
    no_warm_up: bool,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn values(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, list) = text.split_once('=').ok_or("write NAME=A,B, as in BLOCK=128,256")?;
    // No argument can hold a NUL, so it is free to stand for an escaped comma.
    let list = list.replace("\\,", "\0");
    let values: Vec<_> = list.split(',').map(|value| value.trim().replace('\0', ",")).collect();
    match values.iter().any(String::is_empty) {
        true => Err("a value is empty".into()),
        false => Ok((name.trim().into(), values)),
    }
}

/// The sign is required, since 0.05 could mean either 5% or 0.05%.
fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').or((text == "0").then_some(text));
    let percent = percent.and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| percent.is_finite());
    percent.map(|percent| percent / 100.0).ok_or("write a percentage, such as 5%")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let read = |(ending, seconds): (&str, f64)| {
        let number: f64 = text.strip_suffix(ending)?.parse().ok()?;
        Duration::try_from_secs_f64(number * seconds).ok()
    };
    units.into_iter().find_map(read).ok_or("write a time, such as 90s, 10m or 2h")
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: &Arguments, _: &mut impl Write) -> Result<()> {
    anyhow::bail!("woodlot tune needs Linux")
}

#[cfg(target_os = "linux")]
pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    use woodlot_energy::tune::{Options, Space, Sweep};

    let mut options = Options::default();
    options.max_slowdown = arguments.max_slowdown;
    options.precision = arguments.precision.unwrap_or(options.precision);
    options.max_rounds = arguments.max_rounds.unwrap_or(options.max_rounds);
    options.max_time = arguments.max_time;
    options.min_time = arguments.min_time.unwrap_or(options.min_time);
    options.warm_up = !arguments.no_warm_up;
    let mut lists = arguments.lists.iter();
    let sweep = Sweep {
        command: arguments.command.clone(),
        space: lists.try_fold(Space::new(), |space, (name, values)| space.with(name, values))?,
        clocks: arguments.clocks.clone(),
        power_limits: arguments.power_limits.clone(),
        options,
    };
    if let Some(path) = &arguments.json {
        crate::output::check_report(path, &arguments.command)?;
    }

    let swept = sweep.run(|setting, round, trial| {
        let result = trial.map(|trial| format!("{:.3} s, {:.1} J", trial.seconds, trial.joules));
        let result = result.as_deref().unwrap_or("failed");
        let _ = writeln!(std::io::stderr(), "round {round}: {setting}: {result}");
    })?;
    // Neither result is lost for a fault in writing the other.
    let saved = arguments.json.as_ref().map_or(Ok(()), |path| swept.save(path));
    let printed = write!(out, "{swept}").and_then(|()| out.flush());
    swept.restored.clone()?;
    saved?;
    swept.pass_on_signal();
    printed?;
    anyhow::ensure!(swept.tuning.best.is_some(), "no setting could be measured");
    Ok(())
}
