format_version: 1
title: Collective algorithms against message size
description: Which all-reduce is fastest on a switch, on a mesh and across nodes
text: |
  A small all-reduce costs its number of steps, and a large one the bytes on its busiest link.
  So the winner changes with the message, and with whether one peer can have all of a chip's bandwidth.
assumptions:
  - >-
    To compare algorithms and not libraries, every algorithm may use either of the H100's protocols here.
    NCCL's own choices are fewer, and they are what `cubevec run` takes by default.
  - A ring on the mesh uses one of the seven links.
  - Only NCCL's choices within one node are checked against measurements. The Ascend latencies are estimates.
labels: {time_us: time (µs)}
set: {op: all_reduce}
sections:
  switch:
    title: Eight H100s on a switch
    set:
      chip: h100-sxm
      ranks: 8
      chip.links.protocols.flagged.algorithms:
        [ring, tree, recursive_doubling, halving_doubling, direct, in_switch, hierarchical]
    vary: &sizes {bytes: "1024..268435456:x8"}
    variants:
      <<: &flat
        ring: {algorithm: ring}
        tree: {algorithm: tree}
        recursive_doubling: {algorithm: recursive_doubling}
        halving_doubling: {algorithm: halving_doubling}
        direct: {algorithm: direct}
      in_switch: {algorithm: in_switch}
    text: |
      At 1 KiB a ring's 14 steps take {{ at(time_us, variant='ring', bytes=1024) | .1f }} µs, and recursive doubling's
      three {{ at(time_us, variant='recursive_doubling', bytes=1024) | .1f }}. At 256 MiB the order is reversed, as
      doubling sends the whole buffer at every step. Summing in the switch sends least, and is then
      {{ at(time_us, variant='ring', bytes=268435456) / at(time_us, variant='in_switch', bytes=268435456) | .2f }}
      times as fast as the ring.
    tables: &table [{title: Time in µs, columns: [time_us], across: variant}]
    figures: &figure {time: {x: bytes, y: time_us, series: variant}}
  mesh:
    title: Eight Ascend 910B1s in a mesh
    set: {chip: ascend-910b1, ranks: 8}
    vary: *sizes
    variants: *flat
    text: |
      A partner gets only its own link, so sending to all peers at once wins: at 256 MiB it is
      {{ at(time_us, variant='ring', bytes=268435456) / at(time_us, variant='direct', bytes=268435456) | .1f }}
      times as fast as a ring.
    tables: *table
    figures: *figure
  nodes:
    title: Four such meshes, joined by a network
    set: {chip: ascend-910b1, ranks: 32}
    vary: *sizes
    variants:
      <<: *flat
      hierarchical: {algorithm: hierarchical}
    text: |
      Reducing within each node first leaves an eighth of the data for the network. At 256 MiB that is
      {{ min(time_us, variant != 'hierarchical', bytes=268435456) / at(time_us, variant='hierarchical', bytes=268435456) | .1f }}
      times as fast as the best flat algorithm.
    tables: *table
    figures: *figure
