rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1790000009970000000
  duration:
    nanoseconds: 9910000000
  message_count: 6949
  topics_with_message_count:
  - topic_metadata:
      name: /annotate/setup
      type: robot_annotate/msg/Document
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        1\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: RIHS01_47d64a696578ccb056ade701b1139727ea60fee4a992a729e1ccf847d615f17f
    message_count: 2
  - topic_metadata:
      name: /annotate/segments
      type: robot_annotate/msg/Segment
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_9c9508624aab9e52041496768e29b0543b0ee7339a2337d6a0dc1018fb756aa3
    message_count: 24
  - topic_metadata:
      name: /annotate/model
      type: robot_annotate/msg/Document
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        1\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: RIHS01_47d64a696578ccb056ade701b1139727ea60fee4a992a729e1ccf847d615f17f
    message_count: 12
  - topic_metadata:
      name: /tf_static
      type: tf2_msgs/msg/TFMessage
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        1\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: ''
    message_count: 10
  - topic_metadata:
      name: /depth_camera/camera_info
      type: sensor_msgs/msg/CameraInfo
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: ''
    message_count: 22
  - topic_metadata:
      name: /annotate/frames
      type: robot_annotate/msg/Frame
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_a00551d561de8ff88d169ea533f939b75a46d6a1c6fa924eaea63433202bc7c8
    message_count: 20
  - topic_metadata:
      name: /tf
      type: tf2_msgs/msg/TFMessage
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: ''
    message_count: 619
  - topic_metadata:
      name: /joint_states
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: ''
    message_count: 1238
  - topic_metadata:
      name: /wrench
      type: geometry_msgs/msg/WrenchStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: ''
    message_count: 4955
  - topic_metadata:
      name: /depth_camera/image_raw
      type: sensor_msgs/msg/Image
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness:
        1\n  liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions:
        false"
      type_description_hash: ''
    message_count: 20
  - topic_metadata:
      name: /annotate/tags
      type: robot_annotate/msg/Tag
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_a81cc83f6cf6f4a226813c72a07d475e2e9a5f3728e941201d008be2fea3a8f2
    message_count: 11
  - topic_metadata:
      name: /annotate/events
      type: robot_annotate/msg/Event
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_6c075a913e4a1586478644dc532b13aac373e4967caf678609fb3d171a3ebd92
    message_count: 4
  - topic_metadata:
      name: /annotate/settled_events
      type: robot_annotate/msg/Event
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_6c075a913e4a1586478644dc532b13aac373e4967caf678609fb3d171a3ebd92
    message_count: 4
  - topic_metadata:
      name: /annotate/settled_segments
      type: robot_annotate/msg/Segment
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_9c9508624aab9e52041496768e29b0543b0ee7339a2337d6a0dc1018fb756aa3
    message_count: 7
  - topic_metadata:
      name: /annotate/settled
      type: robot_annotate/msg/Document
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_47d64a696578ccb056ade701b1139727ea60fee4a992a729e1ccf847d615f17f
    message_count: 1
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - episode_0.mcap
  - episode_1.mcap
  files:
  - path: episode_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1790000009970000000
    duration:
      nanoseconds: 6140002773
    message_count: 4292
  - path: episode_1.mcap
    starting_time:
      nanoseconds_since_epoch: 1790000012000000000
    duration:
      nanoseconds: 7880000000
    message_count: 2657
  custom_data: null
  ros_distro: ''
