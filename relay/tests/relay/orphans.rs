//! Processes whose parent has gone.

use crate::process::{Running, python, relay, sh};

#[test]
fn a_hundred_orphans_are_adopted_and_leave_no_zombie() {
    let program = python(
        "
relay = os.getppid()
pids, report = os.pipe()
held, release = os.pipe()
for _ in range(100):
    if os.fork() == 0:
        os.close(release)
        if orphan := os.fork(): os.write(report, b'%d ' % orphan)
        else: os.read(held, 1)
        os._exit(9)
    os.wait()
orphans = os.read(pids, 4096).decode().split()

def stat(pid):  # The state and the parent.
    try: return open(f'/proc/{pid}/stat').read().rpartition(')')[2].split()[:2]
    except OSError: return None
def until(condition):
    while not condition(): time.sleep(0.01)

print(sum(stat(pid)[1] == str(relay) for pid in orphans), 'adopted')
# They all end while the relay is stopped, so that it gets one SIGCHLD for the lot.
os.kill(relay, signal.SIGSTOP)
until(lambda: stat(relay)[0] == 'T')
os.close(release)
until(lambda: all(stat(pid) == ['Z', str(relay)] for pid in orphans))
os.kill(relay, signal.SIGCONT)
until(lambda: all(stat(pid) != ['Z', str(relay)] for pid in orphans))
print('no zombie')
input()",
    );
    let mut running = Running::start(relay("QUIT", &program));
    assert_eq!(running.line(), "100 adopted");
    assert_eq!(running.line(), "no zombie");
    running.proceed();
    assert_eq!(running.exit_code(), Some(0), "an orphan's code is not the program's");
}

#[test]
fn the_relay_ends_with_the_program_though_an_orphan_lives_on() {
    // The orphan ends only when the test drops its input, after the relay has gone.
    let program = sh("exec 3<&0; (read line <&3) >&- & exit 5");
    assert_eq!(Running::start(relay("QUIT", &program)).exit_code(), Some(5));
}
