//! The native program: its main thread reads orders, and three bakers compete for one oven.

use fastrand::Rng;

use super::scheduler::{Plan, Step};
use super::{SYSTEM_CALL, THREAD_START, start_process};
use crate::bakery::BAKERY;
use crate::{Action, Disk, Fault, Guid, Heap, Image, Life, Pdb, Script, Value, mem};

const PID: u32 = 5200;
const BAKERS: u32 = 3;
const ORDERS: u32 = 24;
const HEAP: u64 = 0x1C0_0000_0000;
const DOUGH: u64 = 0x1D0_0000_0000;
const LOAF_BYTES: u64 = 48 << 10;

pub(super) fn plans(script: &mut Script, rng: &mut Rng) -> Vec<Plan> {
    start_process(script, PID, "bakery.exe", "--orders orders.csv");
    let pdb = Pdb { name: BAKERY.pdb_name.to_owned(), guid: Guid(BAKERY.guid), age: BAKERY.age };
    let image = Image {
        path: r"\Device\HarddiskVolume3\shop\bakery.exe".to_owned(),
        base: 0x7FF6_4000_0000,
        size: BAKERY.size.into(),
        timestamp: BAKERY.timestamp,
        pdb: Some(pdb),
    };
    script.at(0).does(Action::Image { life: Life::Start, pid: PID, image });
    let mut plans = vec![Thread::new(script, rng, 0, "main", "main").open_shop()];
    for baker in 1..=BAKERS {
        let mut thread = Thread::new(script, rng, baker, &format!("baker {baker}"), "baker_thread");
        (baker..=ORDERS).step_by(BAKERS as usize).for_each(|order| thread.fill_order(order.into()));
        plans.push(thread.plan);
    }
    plans
}

/// A plan whose stacks are given as paths through the program, such as `fill_order;Dough::mix`.
struct Thread<'a> {
    plan: Plan,
    rng: &'a mut Rng,
    start: &'static str,
}

impl<'a> Thread<'a> {
    fn new(
        script: &mut Script,
        rng: &'a mut Rng,
        number: u32,
        name: &str,
        start: &'static str,
    ) -> Self {
        let routine = frame(BAKERY.addresses(&qualified(start))[0]);
        Self { plan: Plan::new(script, PID, PID + 4 * (number + 1), name, &routine), rng, start }
    }

    /// The frames of a path but its last, and the name of the last.
    fn callers(&self, path: &str) -> (String, String) {
        let mut functions: Vec<_> =
            [self.start].into_iter().chain(path.split(';')).map(qualified).collect();
        let returns = functions.windows(2).map(|call| BAKERY.return_address(&call[0], &call[1]));
        let frames: String = returns.map(|address| format!(";{}", frame(address))).collect();
        (format!("{THREAD_START}{frames}"), functions.pop().unwrap_or_default())
    }

    /// The stack of a system call that the last function of `path` makes.
    fn system_call(&self, path: &str, call: &str) -> String {
        let (callers, function) = self.callers(path);
        let from = frame(BAKERY.return_from_windows(&function));
        format!("{callers};{from};kernelbase.dll!{call};ntdll!Nt{call};{SYSTEM_CALL};nt!Nt{call}")
    }

    /// Computes for about `duration` microseconds, all over the last function of `path`.
    fn run(&mut self, path: &str, duration: u64, speed: f64) {
        const BURST: u64 = 500;
        let (callers, function) = self.callers(path);
        let addresses = BAKERY.addresses(&function);
        for _ in 0..self.rng.u64(duration * 3 / 4..=duration * 5 / 4).div_ceil(BURST) {
            let address = addresses[self.rng.u32(..addresses.len() as u32) as usize];
            self.plan.push(Step::Run(BURST, speed), format!("{callers};{}", frame(address)));
        }
    }

    fn take(&mut self, path: &str, semaphore: &'static str) {
        self.plan.push(Step::Take(semaphore), self.system_call(path, "WaitForSingleObject"));
    }

    fn give(&mut self, path: &str, semaphore: &'static str) {
        self.plan.push(Step::Give(semaphore), self.system_call(path, "SetEvent"));
    }

    fn open_shop(mut self) -> Plan {
        const READ: &str = "open_shop;orders::read_orders";
        let push = format!("{READ};Queue<bakery::Order>::push");
        let file = r"\Device\HarddiskVolume3\shop\bakery.exe".to_owned();
        let stack = self.system_call(READ, "ReadFile");
        self.run("open_shop;Oven::preheat;Oven::diffuse_heat", 60_000, 2.4);
        self.plan.log(Action::HardFault { file, bytes: 16 << 10, duration: 400 }, &stack);
        self.give(&push, "oven");
        for order in 0..u64::from(ORDERS) {
            self.plan.push(Step::Run(900, 0.7), format!("{stack};ntfs.sys!NtfsFsdRead"));
            self.plan.disk(
                Disk::Read,
                r"shop\orders.csv",
                64 << 10,
                self.rng.u64(9000..50_000),
                &stack,
            );
            self.run(&format!("{READ};orders::parse_order"), 2000, 1.9);
            self.run(&format!("{READ};orders::parse_order;orders::parse_quantity"), 1500, 1.6);
            self.run(&format!("{READ};orders::parse_order;orders::price"), 3000, 2.2);
            let block = Heap::Alloc { address: HEAP + 0x1000 * (order + 1), size: 640 };
            self.plan.log(Action::Heap(HEAP, block), &stack);
            self.give(&push, "orders");
        }
        self.plan
    }

    fn fill_order(&mut self, order: u64) {
        self.take("Queue<bakery::Order>::pop", "orders");
        let loaves = self.rng.u64(4..40);
        let (base, size) = (DOUGH + (order << 24), loaves * LOAF_BYTES);
        self.mix(base, size);
        self.knead(loaves);
        self.run("fill_order;Dough::proof", 9000, 1.0);
        self.bake();
        self.run("fill_order;receipts::print;receipts::format_money", 1000, 0.9);
        self.run("fill_order;receipts::print;receipts::checksum", 2000, 1.5);
        let write = self.system_call("fill_order;receipts::print", "WriteFile");
        self.plan.push(Step::Run(2500, 0.7), format!("{write};ntfs.sys!NtfsFsdWrite"));
        // The dough of every third order is forgotten: a leak for the memory views to find.
        if order % 3 != 1 {
            self.plan.log(Action::Virtual { owner: PID, base, size, flags: mem::RELEASE }, "");
            self.plan.log(Action::Heap(HEAP, Heap::Free { address: HEAP + 0x1000 * order }), "");
        }
        let fields = [("order", order), ("loaves", loaves)];
        let fields = fields.map(|(name, value)| (name.to_owned(), Value::Unsigned(value))).into();
        self.plan.log(
            Action::Logged { provider: "Bakery".into(), name: "OrderDone".into(), fields },
            write,
        );
    }

    fn mix(&mut self, base: u64, size: u64) {
        const MIX: &str = "fill_order;Dough::mix";
        let allocate = self.system_call(&format!("{MIX};Dough::reserve"), "AllocateVirtualMemory");
        let flags = mem::RESERVE | mem::COMMIT;
        self.plan.log(Action::Virtual { owner: PID, base, size, flags }, allocate);
        self.run(&format!("{MIX};pantry::weigh;pantry::find_ingredient"), 3000, 1.2);
        let (callers, function) = self.callers(MIX);
        let touch = format!("{callers};{}", frame(BAKERY.addresses(&function)[20]));
        for address in (base..base + size).step_by(128 << 10) {
            self.plan.log(Action::Fault(Fault::DemandZero, address), &touch);
            self.plan.push(Step::Run(400, 0.4), format!("{touch};nt!KiPageFault;nt!MiZeroPage"));
            self.run(MIX, 700, 2.0);
        }
    }

    fn knead(&mut self, loaves: u64) {
        let mut path = "fill_order;Dough::knead".to_owned();
        self.run(&format!("{path};Dough::stretch"), 1200 * loaves, 0.8);
        for layer in 0..4 {
            path += ";Dough::fold";
            self.run(&path, (700 * loaves) >> layer, 0.5);
        }
    }

    fn bake(&mut self) {
        const BAKE: &str = "fill_order;Oven::bake";
        self.take(&format!("{BAKE};Oven::acquire"), "oven");
        self.run(&format!("{BAKE};Oven::preheat;Oven::diffuse_heat"), 14_000, 2.4);
        self.run(&format!("{BAKE};Oven::diffuse_heat"), 28_000, 2.4);
        self.run(&format!("{BAKE};Oven::brown_crust"), 20_000, 0.6);
        self.give(&format!("{BAKE};Oven::release"), "oven");
    }
}

fn qualified(function: &str) -> String {
    if function == "main" { function.to_owned() } else { format!("bakery::{function}") }
}

fn frame(offset: u32) -> String {
    format!("bakery.exe!{offset:#x}")
}
