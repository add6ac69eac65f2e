//! Prints, as a JSON object, the environment variables that select the emulated device.

fn main() {
    let variables: serde_json::Map<_, _> = woodlot_emulator::environment()
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_string_lossy().into()))
        .collect();
    println!("{}", serde_json::Value::Object(variables));
}
