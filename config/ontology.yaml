# The labels that tags are checked against. Copy this file and name the copy in `ontology:`.
# A label with an `event` snaps to the nearest such event within `snap_window` seconds.
version: 1
snap_window: 1.0

tasks:
  pick_and_place: {description: Move an object to a target, subtasks: [pick, place]}
  stack: {description: Put one object on another, subtasks: [pick, place]}
  insertion: {description: Fit a part into its mate, subtasks: [pick, insert]}
  wiping: {description: Clean a surface, subtasks: [pick, wipe, place]}
  pouring: {description: Empty one container into another, subtasks: [pick, pour, place]}
  handover: {description: Pass an object on, subtasks: [pick, hand_over]}
  articulation: {description: "Open or close a door, drawer or lid"}
  pushing: {description: Move an object without grasping it}
  folding: {description: Fold cloth or paper}

subtasks:
  pick: {aliases: [pick_up]}
  place: {aliases: [put_down]}
  insert:
  wipe:
  pour:
  hand_over:
  open:
  close:
  push:
  fold:
  recover: {description: Put right an earlier mistake}
  reset: {description: Return the scene to its start}

actions:
  idle: {aliases: [wait]}
  approach: {aliases: [reach]}
  align:
  grasp: {aliases: [grab], event: grasp}
  lift:
  transport: {aliases: [carry, move]}
  lower:
  place: {event: contact_start, primitive: lower}
  release: {aliases: [let_go], event: release}
  retract:
  push: {aliases: [press], event: contact_start}
  pull:
  slide: {aliases: [wipe], event: contact_start}
  insert: {event: contact_start, primitive: slide}
  rotate: {aliases: [turn, twist]}
  pour:

flags:
  collision:
  mistake:
  recovery:
  intervention: {description: A person reached into the scene}
  occlusion:
  review: {description: Someone should look at this moment}

# The classes of spatial labels. `value: N` names the pixels of that value in a mask image.
objects:
  object:
  container:
  surface:
  person:  # COCO's 17 points
    keypoints: [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder,
      left_elbow, right_elbow, left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee,
      left_ankle, right_ankle]
    edges:
      - [left_ear, left_eye, nose, right_eye, right_ear]
      - [left_wrist, left_elbow, left_shoulder, right_shoulder, right_elbow, right_wrist]
      - [left_shoulder, left_hip, left_knee, left_ankle]
      - [right_shoulder, right_hip, right_knee, right_ankle]
      - [left_hip, right_hip]
  hand:
    keypoints: [wrist,
      thumb_cmc, thumb_mcp, thumb_ip, thumb_tip,
      index_mcp, index_pip, index_dip, index_tip,
      middle_mcp, middle_pip, middle_dip, middle_tip,
      ring_mcp, ring_pip, ring_dip, ring_tip,
      little_mcp, little_pip, little_dip, little_tip]
    edges:
      - [wrist, thumb_cmc, thumb_mcp, thumb_ip, thumb_tip]
      - [wrist, index_mcp, index_pip, index_dip, index_tip]
      - [wrist, middle_mcp, middle_pip, middle_dip, middle_tip]
      - [wrist, ring_mcp, ring_pip, ring_dip, ring_tip]
      - [wrist, little_mcp, little_pip, little_dip, little_tip]
