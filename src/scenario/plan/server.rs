//! Sources and queues.

use serde::de::IgnoredAny;

use super::{Call, Onward};
use crate::keys::keys;
use crate::pacing::retry::UNLIMITED;
use crate::random::Delay;
use crate::scenario::presets;
use crate::serving::autoscale::Autoscale;
use crate::serving::backlog::{Discipline, NodeOrder, QueueOrder};
use crate::serving::cache::Caching;
use crate::serving::codel::Codel;
use crate::serving::health::Health;
use crate::serving::limit::Limit;
use crate::serving::node_scaler::NodeScaling;
use crate::serving::rotation::Balance;
use crate::time::{Rate, Span};

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Source {
        pub(crate) name: String = Supplied,
        /// A real API's limits, as ordinary keys. Keys given beside it win.
        pub(in crate::scenario) _preset: IgnoredAny =
            Choice(presets::SERVER_NAMES).optional(),
        /// The third field of the phase hash.
        pub(crate) identity: String = Text.or_else("its name", OwnName),
        /// One way. It is drawn for each request and again for its reply.
        pub(crate) network: Delay = Delay.or("10ms"),
        /// How long a request holds a worker.
        pub(crate) service_time: Delay = Delay.or("0s"),
        /// Times the request's cost, it is added to the service time.
        pub(crate) service_time_per_cost: Span = Duration.or_unsaid("0s"),
        /// Added to the service time for each request in service on the node, itself included, when
        /// it starts.
        pub(crate) contention: Span = Duration.or("0s"),
        /// Servers behind the source's name.
        pub(crate) nodes: u32 = Count(1, MILLION).or("1"),
        /// How a node is picked, when the attempt is sent.
        pub(crate) balance: Balance = Choice(Balance::NAMES).or("round-robin"),
        /// Requests in service at once, on each node.
        pub(crate) workers: u32 = CountOrUnlimited(0).or("unlimited"),
        /// Requests that fail after their service, as a busy fault.
        pub(crate) error_rate: f64 = Share.or("0"),
        /// Those that fail with a rare fault, worth retrying at once. The three rates add up.
        pub(crate) glitch_rate: f64 = Share.or("0"),
        /// Those that fail in a way that no retry mends.
        pub(crate) fatal_rate: f64 = Share.or("0"),
        /// The version rises at each multiple of this after time 0.
        pub(crate) publish_every: Option<Span> = Interval.optional(),
        /// An attempt's last request fails if another attempt's succeeded since this attempt's
        /// first arrived.
        pub(crate) conflicts: bool = Flag.or("false"),
        /// Every limit must admit a request. A refused one is charged to none, and the latest
        /// boundary gives the hint.
        pub(crate) limits: Vec<Limit> = Named(Limit::keys()).optional().named("limit"),
        /// Where requests wait for a worker, on each node.
        pub(crate) backlog: Waiting = Table(Waiting::keys()).or("{}"),
        /// After its service time each request calls onward, holding its worker, and fails as an
        /// error if that fails.
        pub(in crate::scenario) call: Option<Call> = Table(Onward::keys_of_call()).optional(),
        /// Several such calls, in stages. A `call` beside them is one of the first stage.
        pub(crate) calls: Vec<Onward> = Named(Onward::keys_of_calls()).optional(),
        /// It hears of a caller's timeout, deadline or restart one network delay later, and drops the
        /// request. Its calls for that request start nothing more.
        pub(crate) abort: bool = Flag.or_unsaid("false"),
        /// Stands before its calls. After its service time a request looks its key up, and only a miss
        /// makes them.
        pub(crate) cache: Option<Caching> = Table(Caching::keys()).optional(),
        /// Checks that take failing nodes out of rotation.
        pub(crate) health: Option<Health> = Table(Health::keys()).optional(),
        /// Sets the nodes by their workers' utilization. It begins with `nodes`.
        pub(crate) autoscale: Option<NodeScaling> = Table(NodeScaling::keys()).optional(),
    }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Waiting {
        /// Waiting places. A full backlog refuses.
        pub(crate) size: u32 = CountOrUnlimited(0).or("unlimited"),
        pub(crate) discipline: Discipline = flatten::<NodeOrder>(),
        /// A request whose timeout or deadline has passed is dropped when it would get a worker.
        pub(crate) drop_expired: bool = Flag.or("false"),
        /// The hint that comes with each of its refusals.
        pub(crate) retry_after: Option<Delay> = Delay.optional(),
        /// A request that has waited this long is refused.
        pub(crate) max_wait: Option<Span> = Interval.optional(),
        /// Controlled delay: while no wait is short, the long ones are refused.
        pub(crate) codel: Option<Codel> = Table(Codel::keys()).optional(),
    }
}

impl Source {
    pub(crate) fn takes_time(&self) -> bool {
        !(self.service_time.is_zero() && (self.service_time_per_cost + self.contention).is_zero())
    }
}

impl Waiting {
    pub(crate) fn can_refuse(&self) -> bool {
        self.size != UNLIMITED || self.max_wait.is_some() || self.codel.is_some()
    }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Queue {
        pub(crate) name: String = Supplied,
        // Read only to make the one pool of a queue that names none.
        /// Competing consumers.
        pub(in crate::scenario) consumers: Option<u32> =
            Count(0, MILLION).or("1").instead_of("pool"),
        /// A consumer's work on one delivery.
        pub(crate) service_time: Delay = Delay.required(),
        /// One way between a producer and the broker.
        pub(crate) network: Delay = Delay.or("0s"),
        pub(crate) discipline: Discipline = flatten::<QueueOrder>(),
        /// A higher priority interrupts the service of a lower one, which keeps its place and later
        /// resumes, with the rest of its lease.
        pub(crate) preempt: bool = Flag.or("false").with("order", &["priority"]).before("weights"),
        /// Waiting places. A full queue refuses new messages, but takes back those that return.
        pub(crate) size: u32 = CountOrUnlimited(0).or("unlimited"),
        /// One instance's messages run in order, one at a time. Behind an onward call, it is the instance
        /// at the head of the chain, as for `partitions`.
        pub(crate) sessions: bool = Flag.or("false"),
        /// Instance n sends to partition (n − 1) mod this.
        pub(crate) partitions: u32 = Count(1, MILLION).or("1"),
        /// Each partition refuses beyond this, in fixed windows of its period. A count below 1
        /// lengthens the window: `0.5/s` is `1/2s`.
        pub(crate) partition_rate: Option<Rate> = QuotaOrUnlimited.or("unlimited"),
        /// A message that is not finished within this is delivered again, even while its consumer
        /// still works.
        pub(crate) lease: Span = Interval.or("30s"),
        /// A live consumer renews its lease, up to this long after the delivery.
        pub(crate) lease_renew: Span = Duration.optional(),
        /// After so many, an unfinished message is a dead letter.
        pub(crate) max_deliveries: u32 = Count(1, 10_000).or("10"),
        /// Messages that fail after every service, before any onward call. Lowering it cures some.
        pub(crate) poison_rate: f64 = Share.or("0"),
        /// A message that failed, or whose call did, returns after this.
        pub(crate) redeliver_after: Span = Duration.or("0s"),
        /// Deliveries whose consumer crashes, at a random point of the service. The message is
        /// hidden until its lease ends.
        pub(crate) crash_rate: f64 = Share.or("0"),
        /// A crashed consumer is away for this long.
        pub(crate) restart_after: Span = Duration.or("0s"),
        /// An idle consumer finds a message only when it polls. Left out, messages are pushed.
        pub(crate) poll_every: Option<Span> = Interval.optional(),
        /// Consumers for some priorities only.
        pub(crate) pools: Vec<Pool> =
            Named(Pool::keys()).optional().instead_of("consumers").named("pool"),
        /// Sizes each pool by the messages that wait for it.
        pub(crate) autoscale: Option<Autoscale> = Table(Autoscale::keys()).optional(),
        /// After its service time each delivery calls onward. A failed call returns the message.
        pub(in crate::scenario) call: Option<Call> = Table(Onward::keys_of_call()).optional(),
        /// Several such calls, in stages. A `call` beside them is one of the first stage.
        pub(crate) calls: Vec<Onward> = Named(Onward::keys_of_calls()).optional(),
        /// Of the messages that can reach it, highest first.
        pub(crate) priorities: Vec<i32> = Derived,
    }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Pool {
        pub(crate) name: String = Supplied,
        /// Competing consumers.
        pub(crate) consumers: u32 = Count(0, MILLION).or("1"),
        /// The priorities that they serve.
        pub(crate) priorities: Vec<i32> = List(&Priority).required(),
    }
}
