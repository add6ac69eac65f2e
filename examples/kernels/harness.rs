//! What the Rust programs share: the command line, the inputs, the digest and the clock.

use std::process::ExitCode;
use std::time::Instant;
use std::{env, io};

use bytemuck::Pod;
use woodlot_gpu::Stream;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn is_timed() -> bool {
    env::args_os().nth(1).is_some_and(|word| word == "--timed")
}

/// Calls `run` with each size on the command line, or else with the usual one.
pub fn main(run: fn(usize) -> Result, least: usize, usual: usize, most: usize) -> ExitCode {
    let mut words: Vec<_> = env::args_os().skip(1 + usize::from(is_timed())).collect();
    if words.is_empty() {
        words.push(usual.to_string().into());
    }
    for word in words.iter().map(|word| word.to_string_lossy()) {
        let outcome = match word.parse() {
            Ok(size) if (least..=most).contains(&size) => run(size),
            _ => Err(format!("a size is a whole number from {least} to {most}, not {word}").into()),
        };
        if let Err(error) = outcome {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// `n` numbers from 0 up to 1, each a hash of its index.
pub fn uniform(n: usize, seed: u32) -> Vec<f32> {
    let number = |i: u32| {
        let bits = (i + (seed << 28)).wrapping_mul(2654435761);
        let bits = (bits ^ (bits >> 15)).wrapping_mul(2246822519);
        (bits >> 8) as f32 / (1 << 24) as f32
    };
    (0..n as u32).map(number).collect()
}

/// Prints the answer's digest. With `--timed`, times each number of passes that stdin asks for.
pub fn report(
    answer: &[impl Pod],
    launch: impl Fn() -> woodlot_gpu::Result<()>,
    stream: &Stream,
) -> Result {
    let words: &[u32] = bytemuck::cast_slice(answer);
    let terms = words.iter().zip((1..).step_by(2)).map(|(&word, odd): (_, u64)| word as u64 * odd);
    println!("digest {:016x}", terms.fold(0, u64::wrapping_add));
    if !is_timed() {
        return Ok(());
    }
    for line in io::stdin().lines() {
        let passes @ 1u64.. = line?.parse()? else { break };
        let start = Instant::now();
        for _ in 0..passes {
            launch()?;
        }
        stream.synchronize()?;
        println!("seconds {:.9}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
