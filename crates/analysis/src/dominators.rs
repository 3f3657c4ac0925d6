//! The dominator tree, by Lengauer and Tarjan's algorithm with path compression.
//!
//! It is LLVM's `MachineDominatorTree`, but is built afresh where LLVM updates it. Each subtree is one stretch of a
//! preorder, so `dominates` is a comparison. As in LLVM, every block dominates an unreachable one.

use cranelift_entity::SecondaryMap;
use ir::Block;

use super::Cfg;

#[derive(Clone, Default)]
struct Node {
    parent: Option<Block>,
    children: Vec<Block>,
    /// The subtree's stretch of `preorder`. Empty for an unreachable block.
    subtree: std::ops::Range<u32>,
}

pub struct DomTree {
    nodes: SecondaryMap<Block, Node>,
    /// The reachable blocks, each before those that it dominates.
    pub preorder: Vec<Block>,
}

impl DomTree {
    pub fn new(cfg: &Cfg) -> Self {
        let idom = immediate_dominators(cfg);
        let block = |index: usize| cfg.preorder[index].0;
        let mut sizes = vec![1; idom.len()];
        (1..idom.len()).rev().for_each(|index| sizes[idom[index]] += sizes[index]);

        let mut nodes: SecondaryMap<Block, Node> = SecondaryMap::new();
        (1..idom.len()).for_each(|index| nodes[block(index)].parent = Some(block(idom[index])));
        (0..idom.len()).for_each(|index| nodes[block(index)].subtree = 0..sizes[index]);
        for &child in &cfg.reverse_postorder {
            if let Some(parent) = nodes[child].parent {
                nodes[parent].children.push(child);
            }
        }
        let (mut preorder, mut stack) = (Vec::with_capacity(idom.len()), vec![block(0)]);
        while let Some(block) = stack.pop() {
            let first = preorder.len() as u32;
            nodes[block].subtree = first..first + nodes[block].subtree.end;
            preorder.push(block);
            stack.extend(nodes[block].children.iter().rev());
        }
        Self { nodes, preorder }
    }

    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// A block dominates itself, and every block dominates an unreachable one.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let below = &self.nodes[below].subtree;
        below.is_empty() || self.nodes[above].subtree.contains(&below.start)
    }

    /// The nearest block that dominates both. It costs the distance from `first` to the answer.
    pub fn common_dominator(&self, first: Block, second: Block) -> Option<Block> {
        std::iter::successors(Some(first), |&block| self.parent(block))
            .find(|&block| self.dominates(block, second))
    }
}

/// For each block, by its depth-first number, the number of its immediate dominator.
fn immediate_dominators(cfg: &Cfg) -> Vec<usize> {
    let count = cfg.preorder.len();
    let mut number: SecondaryMap<Block, usize> = SecondaryMap::new();
    cfg.preorder.iter().enumerate().for_each(|(index, &(block, _))| number[block] = index);
    let mut forest = Forest {
        ancestor: vec![None; count],
        label: (0..count).collect(),
        semi: (0..count).collect(),
        path: Vec::new(),
    };
    let mut idom = vec![0; count];
    let mut buckets = vec![Vec::new(); count];
    for index in (1..count).rev() {
        let (block, parent) = cfg.preorder[index];
        for &predecessor in cfg.predecessors(block).iter().filter(|&&each| cfg.is_reachable(each)) {
            let least = forest.eval(number[predecessor]);
            forest.semi[index] = forest.semi[index].min(forest.semi[least]);
        }
        buckets[forest.semi[index]].push(index);
        forest.ancestor[index] = Some(number[parent]);
        for waiting in std::mem::take(&mut buckets[number[parent]]) {
            let least = forest.eval(waiting);
            idom[waiting] =
                if forest.semi[least] < forest.semi[waiting] { least } else { number[parent] };
        }
    }
    for index in 1..count {
        if idom[index] != forest.semi[index] {
            idom[index] = idom[idom[index]];
        }
    }
    idom
}

struct Forest {
    ancestor: Vec<Option<usize>>,
    label: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<(usize, usize)>,
}

impl Forest {
    /// The node with the least semidominator between `node` and the root of its tree.
    fn eval(&mut self, node: usize) -> usize {
        let mut at = node;
        while let Some(up) = self.ancestor[at].filter(|&up| self.ancestor[up].is_some()) {
            self.path.push((at, up));
            at = up;
        }
        while let Some((at, up)) = self.path.pop() {
            if self.semi[self.label[up]] < self.semi[self.label[at]] {
                self.label[at] = self.label[up];
            }
            self.ancestor[at] = self.ancestor[up];
        }
        self.label[node]
    }
}
