// Ends a step: gives each searched node the best of its features' splits, and chooses the nodes
// that the next step splits. A block takes a tree. Its warps take the nodes, and then one warp goes
// on.
//
// A node's best split does not depend on when it is found. So a step makes every split that the
// best-first order would come to, as far as is known, and those that lose are dropped at the end.
#pragma once
#include "boost/trees.cuh"
#include "team.cuh"

// Marks a chosen node whose split is the tree's last, if it is made at all.
constexpr u32 LAST_SPLIT = 1u << 31;

struct BestFeature {
  double score;
  u32 feature, padding;
};

// The twin of `Interactions::usable` and of `better` in cpu/grow.rs.
__device__ __forceinline__ BestFeature best_feature(const GrowArgs& args, const Split* splits,
                                                    u64 key) {
  const WarpTeam warp(32);
  const u32 features = args.feature_count;
  const bool are_drawn = args.rules.feature_share < 1.0;
  u32 wanted = features;
  if (are_drawn) {
    u32 allowed = 0;
    for (u32 at = warp.rank; at < features; at += 32) allowed += splits[at].feature != FORBIDDEN;
    wanted = u32(ceil(args.rules.feature_share * double(warp.reduce(allowed, Plus{}))));
  }
  const auto better = [](BestFeature a, BestFeature b) {
    return b.score > a.score || (b.score == a.score && b.feature < a.feature) ? b : a;
  };
  const Draws draws(Key{key}, features, are_drawn ? 1 : features);
  BestFeature best{-infinity(), NONE, 0};
  for (u32 first = 0, taken = 0; first < features && taken < wanted; first += 32) {
    const u32 draw = first + warp.rank, feature = draw < features ? draws.feature(draw) : 0;
    const double score = splits[feature].score;
    const bool is_allowed = draw < features && splits[feature].feature != FORBIDDEN;
    const u32 votes = warp.votes(is_allowed);
    if (is_allowed && taken + __popc(votes & ((1u << warp.rank) - 1)) < wanted) {
      best = better(best, {score, feature, 0});
    }
    taken += __popc(votes);
  }
  return warp.reduce(best, better);
}

// One lane's share of the splits that wait. The lanes' heaps take turns in memory.
struct Heap {
  const GrowArgs& args;
  u32 tree;
  Waiting* items;
  u32 size;

  __device__ Waiting& operator[](u32 at) const { return items[32 * at]; }

  __device__ bool comes_first(const Waiting& a, const Waiting& b) const {
    return a.gain > b.gain ||
           (a.gain == b.gain && args.node(tree, a.node).key < args.node(tree, b.node).key);
  }

  __device__ void push(Waiting item) {
    if (!(item.gain > 0.0)) return;
    u32 at = size++;
    for (; at > 0 && comes_first(item, (*this)[(at - 1) / 2]); at = (at - 1) / 2) {
      (*this)[at] = (*this)[(at - 1) / 2];
    }
    (*this)[at] = item;
  }

  __device__ void pop() {
    const Waiting item = (*this)[--size];
    u32 at = 0;
    for (u32 next = 1; next < size; at = next, next = 2 * next + 1) {
      next += next + 1 < size && comes_first((*this)[next + 1], (*this)[next]);
      if (!comes_first((*this)[next], item)) break;
      (*this)[at] = (*this)[next];
    }
    (*this)[at] = item;
  }

  // The first split of all the warp's heaps, with no gain if they are empty. The high halves of the
  // gains nearly always decide.
  __device__ Waiting first_of_all() const {
    const WarpTeam warp(32);
    const Waiting own = size > 0 ? items[0] : Waiting{};
    const u32 high = u32(__double_as_longlong(own.gain) >> 32);
    const u32 leaders = warp.votes(high == warp.reduce(high, Greatest{}));
    if (__popc(leaders) == 1) return from_lane(own, __ffs(leaders) - 1);
    return warp.from_leader(
        warp.reduce(own, [&](Waiting a, Waiting b) { return comes_first(a, b) ? a : b; }));
  }
};

// One warp's work on a tree. Every lane has the same copy of its state.
struct Chooser {
  const GrowArgs& args;
  u32 tree;
  TreeState state;
  u32* chosen;

  __device__ GrowingNode& node(u32 number) const { return args.node(tree, number); }

  // Chooses the next nodes that have a split, while the tree has room for them all.
  __device__ u32 choose_all() {
    const WarpTeam warp(32);
    u32 count = 0;
    while (state.cursor < state.nodes && count < args.most_tasks) {
      const u32 span = min(min(32u, state.nodes - state.cursor), args.most_tasks - count);
      const bool has_split = warp.rank < span && node(state.cursor + warp.rank).gain > 0.0;
      const u32 votes = warp.votes(has_split);
      if (has_split)
        chosen[count + __popc(votes & ((1u << warp.rank) - 1))] = state.cursor + warp.rank;
      count += __popc(votes);
      state.cursor += span;
    }
    return count;
  }

  // Goes through the known splits best first, and chooses those not yet made. If there are none the
  // tree is done, and the splits that it did not come to are dropped.
  __device__ u32 choose_best(Waiting* room, Waiting* near_nodes) const {
    const WarpTeam warp(32);
    const auto far = [&](u32 at) { return Waiting{node(at).gain, at, node(at).children}; };
    const auto waiting = [&](u32 at) { return at < NEAR_NODES ? near_nodes[at] : far(at); };
    for (u32 at = warp.rank; at < min(state.nodes, NEAR_NODES); at += 32) near_nodes[at] = far(at);
    warp.sync();
    Heap heap{args, tree, room + warp.rank, 0};
    if (warp.rank == 0) heap.push(waiting(0));
    const u32 max_splits = args.rules.max_splits;
    u32 count = 0;
    for (u32 made = 1; made <= max_splits; ++made) {
      const Waiting next = heap.first_of_all();
      if (!(next.gain > 0.0)) break;
      const bool is_own = heap.size > 0 && heap[0].node == next.node;
      if (is_own) heap.pop();
      if (next.children != 0) {
        if (is_own) heap.push(waiting(next.children));
        if (made % 32 == warp.rank) heap.push(waiting(next.children + 1));
        continue;
      }
      if (is_own) chosen[count] = next.node | (made == max_splits ? LAST_SPLIT : 0);
      // Only the first is sure to be kept, so a bound on the others bounds the nodes.
      if (++count == args.most_tasks || state.nodes / 2 + count >= 3 * u64(max_splits)) break;
    }
    warp.sync();
    for (u32 at = 0; count == 0 && at < heap.size; ++at) node(heap[at].node).children = 0;
    return count;
  }

  // Makes the splits of the chosen nodes, with a task for each whose children may be split in turn.
  __device__ void add_children(u32 count) {
    const WarpTeam warp(32);
    const auto take = [&](u32& total, u32 amount) {
      const Scanned<u32> scanned = warp.scan(amount, Plus{}, 0u);
      total += scanned.total;
      return total - scanned.total + scanned.before;
    };
    for (u32 first = 0; first < count; first += 32) {
      const bool is_real = first + warp.rank < count;
      const u32 entry = chosen[is_real ? first + warp.rank : first], number = entry % LAST_SPLIT;
      const GrowingNode parent = node(number);
      const i64 left = parent.split.left.rows, right = parent.sums.rows - left;
      const u32 smaller = left > right;
      const auto sides_that_split = [&](u32 depth) {
        const u32 sides = args.rules.may_split(depth, left) | args.rules.may_split(depth, right)
                                                                  << 1;
        return is_real && !(entry & LAST_SPLIT) ? sides : 0;
      };
      // Only the children that may themselves need a task have use for a slot.
      const u32 searched = sides_that_split(parent.depth + 1);
      const u32 kept = sides_that_split(parent.depth + 2);
      const u32 counted = searched && parent.slot != NONE ? 1 << smaller : searched;
      const u32 rows = number == 0 ? args.rows : u32(parent.sums.rows);
      const u32 left_line = counted & 1 ? u32(left) + FLUSH_ROWS : 0;
      const u32 right_line = counted & 2 ? u32(right) + FLUSH_ROWS : 0;

      const u32 children = take(state.nodes, is_real ? 2 : 0),
                task = take(state.tasks, searched != 0);
      const u32 tile = take(state.tiles, searched ? (rows + TILE_ROWS - 1) / TILE_ROWS : 0);
      const u32 line = take(state.line, left_line + right_line);
      const u32 slot = take(state.slots, kept >> smaller & 1);
      if (!is_real) continue;
      node(number).children = children;
      for (u32 side = 0; side < 2; ++side) {
        const i32 sign = args.features[parent.split.feature].sign;
        GrowingNode child = parent.child(side, number, sign, args.rules, state.units);
        if (kept >> side & 1) {
          child.slot = side != smaller ? parent.slot : slot < args.most_slots ? slot : NONE;
        }
        node(children + side) = child;
      }
      if (searched) {
        args.tasks_of(tree)[task] = {number, children, counted, tile, {line, line + left_line},
                                     {0, 0}};
      }
    }
    state.open -= count;
  }
};

extern "C" __global__ void __launch_bounds__(512)
    select_splits(const __grid_constant__ GrowArgs args) {
  constexpr u32 NEAR_WAITING = 544;
  __shared__ Waiting near_heap[NEAR_WAITING], near_nodes[NEAR_NODES];
  __shared__ u32 opened;
  const u32 tree = blockIdx.x, lane = threadIdx.x % 32;
  const TreeState before = args.trees[tree];
  if (before.tasks == 0) return;
  if (threadIdx.x == 0) opened = 0;
  __syncthreads();
  for (u32 at = threadIdx.x / 32; at < 2 * before.tasks; at += blockDim.x / 32) {
    const Task& task = args.tasks_of(tree)[at / 2];
    if (task.parent == NONE && at == 1) continue;
    GrowingNode& node = args.node(tree, task.first_node + at % 2);
    const Split* const splits = args.splits + args.side_start(tree, at / 2, at % 2);
    const BestFeature best = best_feature(args, splits, node.key);
    if (lane == 0 && best.score > -infinity() && node.choose(splits[best.feature])) {
      atomicAdd(&opened, 1u);
    }
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;

  Chooser chooser{args, tree, before, args.chosen + u64(tree) * args.most_tasks};
  TreeState& state = chooser.state;
  state.open += opened;
  state.tasks = state.tiles = state.line = 0;
  state.steps += 1;
  Waiting* const heap =
      args.most_waiting <= NEAR_WAITING ? near_heap : args.waiting + u64(tree) * args.most_waiting;
  for (u32 count = 1; count > 0 && state.tasks == 0;) {
    if (state.nodes / 2 + state.open <= args.rules.max_splits) {
      count = chooser.choose_all();
    } else {
      count = chooser.choose_best(heap, near_nodes);
    }
    __syncwarp();
    chooser.add_children(count);
    __syncwarp();
  }
  if (lane != 0) return;
  args.trees[tree] = state;
  if (state.tasks == 0) {
    atomicMax(&args.status->steps, state.steps);
    atomicMax(&args.status->nodes, state.nodes);
    atomicSub(&args.status->unfinished, 1u);
  }
}
