//! The program that the tests measure: this binary, given `--steps` and then what to do.
//!
//! A step is a word, a `word=value`, or either followed by `( more steps )`. It runs before Rust's
//! `main`, so it is on the main thread, and a SIGPIPE would kill it.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::Duration;

use woodlot_emulator::nvml::Machine;

use crate::cuda::{self, Gpu};
use crate::{loops, nvtx};

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = start;

extern "C" fn start() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    if words.first().is_some_and(|first| first == "--steps") {
        Program::default().run(&words[1..]);
        std::process::exit(0);
    }
}

#[derive(Clone, Default)]
struct Program {
    gpu: Option<Gpu>,
    graph: usize,
    started: HashMap<String, usize>,
    /// The innermost `repeat`'s count so far, which a `#` in a range's name stands for.
    round: usize,
}

static CAUGHT: AtomicU32 = AtomicU32::new(0);
static BESIDE: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

impl Program {
    fn run(&mut self, mut words: &[String]) {
        while let [step, rest @ ..] = words {
            let mut depth = 0;
            let inside = rest.iter().take_while(|&word| {
                depth += i32::from(word == "(") - i32::from(word == ")");
                depth > 0
            });
            let (body, after) = match inside.count() {
                0 => (&[][..], rest),
                count => (&rest[1..count], &rest[count + 1..]),
            };
            let (verb, value) = step.split_once('=').unwrap_or((step, ""));
            self.step(verb, value, body);
            words = after;
        }
    }

    fn gpu(&mut self) -> Gpu {
        *self.gpu.get_or_insert_with(|| Gpu::open(0))
    }

    fn step(&mut self, verb: &str, value: &str, body: &[String]) {
        let number = value.parse().unwrap_or(1);
        match verb {
            "gpu" => self.gpu = Some(Gpu::open(number)),
            "a" | "b" | "c" | "d" | "e" | "f" => self.gpu().launch(verb, number),
            "memset" => self.gpu().memset(number),
            "copy" => self.gpu().copy(),
            "peer" => self.gpu().copy_to(Gpu::open(number)),
            "capture" => self.graph = self.gpu().capture(|| self.run(body)),
            "replay" => self.gpu().replay(self.graph),
            "sync" => self.gpu().wait(),

            "stir" | "append" | "clear" | "roll" | "follow" | "hide" | "wander" | "wrap"
            | "spin" | "print" | "wait" | "post" => loops::launch(self.gpu(), verb, value),
            "node" | "memory_node" => {
                self.gpu();
                cuda::add_graph_node((verb == "node").then_some(number));
            }
            "fill" | "take" => loops::fill(number, verb == "fill"),
            "results" => println!("{:x}", loops::results()),
            "aside" => self.gpu().aside(|gpu| Self { gpu: Some(gpu), ..self.clone() }.run(body)),
            "beside" => {
                let (gpu, mut other, body) = (self.gpu(), self.clone(), body.to_vec());
                *BESIDE.lock().unwrap() = Some(std::thread::spawn(move || {
                    gpu.enter();
                    other.run(&body);
                }));
            }
            "join" => BESIDE.lock().unwrap().take().unwrap().join().unwrap(),

            "push" => nvtx::push(&value.replace('#', &self.round.to_string())),
            "pop" => nvtx::pop(value),
            "start" => _ = self.started.insert(value.into(), nvtx::start(value)),
            "end" => nvtx::end(self.started[value]),
            "phase" => {
                let _phase = woodlot_gpu::Range::new(&CString::new(value).unwrap());
                self.run(body);
            }

            "repeat" => (0..number).for_each(|round| {
                self.round = round;
                self.run(body);
            }),
            "thread" => std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().name(value.into());
                let run = || {
                    self.gpu().enter();
                    self.run(body);
                };
                thread.spawn_scoped(scope, run).unwrap();
            }),
            "sleep" => std::thread::sleep(Duration::from_millis(number as u64)),
            "say" => println!("{value}"),
            "open" => _ = woodlot_gpu::library::open(value.as_ref()).unwrap(),
            "touch" => std::fs::write(value, "").unwrap(),
            "await" => crate::wait_for(value),
            "draw" => Machine::inherited().set(0, "watts", number as f64),
            "caught" => println!("{}", CAUGHT.load(SeqCst)),

            // The functions of the library that `cupti` builds.
            "load" => _ = cuda::function("./profiler.so", c"profile"),
            "profile" => {
                call("./profiler.so", c"profile");
                self.run(body);
                println!("{}", call("./profiler.so", c"count_records"));
            }
            "watched" => println!("{}", call("libcupti.so.12", c"emulator_watches_launches")),
            _ => self.system_step(verb, number as i32, body),
        }
    }

    fn system_step(&mut self, verb: &str, number: i32, body: &[String]) {
        extern "C" fn count(_: i32) {
            CAUGHT.fetch_add(1, SeqCst);
        }
        extern "C" fn leave(_: i32) {
            std::process::exit(0);
        }
        // SAFETY: these are plain system calls, and the program has no threads of its own.
        unsafe {
            match verb {
                "exit" => libc::exit(number),
                "_exit" => libc::_exit(number),
                "kill" => _ = libc::kill(libc::getpid(), number),
                "catch" => _ = libc::signal(number, count as *const () as usize),
                "exit_on" => _ = libc::signal(number, leave as *const () as usize),
                "fork" => match libc::fork() {
                    0 => {
                        self.run(body);
                        libc::exit(0);
                    }
                    child => {
                        let mut status = -1;
                        libc::waitpid(child, &mut status, 0);
                        assert_eq!(status, 0);
                    }
                },
                _ => panic!("there is no step {verb}"),
            }
        }
    }
}

fn call(library: &str, name: &CStr) -> i32 {
    let function = cuda::function(library, name);
    // SAFETY: each of those called has this type.
    unsafe { std::mem::transmute::<*const std::ffi::c_void, extern "C" fn() -> i32>(function)() }
}
