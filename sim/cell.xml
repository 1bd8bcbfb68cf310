<mujoco model="cell">
  <compiler angle="radian"/>
  <option timestep="0.001" integrator="implicitfast" cone="elliptic" impratio="10" noslip_iterations="3"/>
  <visual>
    <global offwidth="1280" offheight="960"/>
    <quality shadowsize="4096" offsamples="0"/>
    <headlight ambient=".42 .42 .44" diffuse=".22 .22 .22" specular="0 0 0"/>
    <map znear=".01" zfar="12"/>
  </visual>
  <statistic extent="1.2" center=".3 0 .2"/>

  <asset>
    <material name="link" rgba=".86 .87 .89 1" specular=".5" shininess=".6"/>
    <material name="housing" rgba=".29 .32 .38 1" specular=".4" shininess=".5"/>
    <material name="cap" rgba=".98 .58 .16 1" specular=".3"/>
    <material name="rubber" rgba=".09 .09 .1 1" specular=".1"/>
  </asset>

  <!-- Collision bits: 1 is the surroundings, 2 the object. Pads meet the object, tips the surroundings. -->
  <default>
    <geom contype="0" conaffinity="0" mass="0" solref=".004 1" solimp=".95 .99 .001"/>
    <default class="link"><geom type="cylinder" material="link"/></default>
    <default class="housing"><geom type="cylinder" material="housing"/></default>
    <default class="cap"><geom type="cylinder" material="cap"/></default>
    <default class="arm"><joint axis="0 1 0" armature=".15" actuatorgravcomp="true"/></default>
    <default class="flexure"><joint type="slide" stiffness="$flexure" damping="60" armature=".1"/></default>
    <default class="finger"><joint type="slide" range="0 .0402" armature=".5" solreflimit=".004 1"/></default>
    <default class="pad">
      <geom type="box" size=".011 .003 .012" material="rubber" contype="2" priority="2" friction="$pad_friction" solimp=".8 .8 .001"/>
    </default>
    <default class="tip"><geom size=".003" material="rubber" contype="1" solref=".008 1" solimp=".9 .95 .001"/></default>
    <default class="object"><geom type="box" contype="1" conaffinity="2" group="1"/></default>
    <default class="fixture"><geom type="box" conaffinity="1" priority="1" friction="$surface_friction"/></default>
  </default>

  <worldbody>
    <body name="base_link">
      <geom class="housing" fromto="0 0 0 0 0 .014" size=".092"/>
      <geom class="link" fromto="0 0 0 0 0 .098" size=".064"/>
      <body name="shoulder_link" pos="0 0 .1625" gravcomp="1">
        <joint name="joint0" class="arm" axis="0 0 1"/>
        <inertial pos="0 0 0" mass="3.7" diaginertia=".01 .01 .007"/>
        <geom class="housing" fromto="0 0 -.063 0 0 .062" size=".062"/>
        <geom class="housing" fromto="0 0 0 0 .074 0" size=".06"/>
        <geom class="cap" fromto="0 0 .06 0 0 .072" size=".055"/>
        <body name="upper_arm_link" pos="0 .138 0" gravcomp="1">
          <joint name="joint1" class="arm"/>
          <inertial pos=".21 0 0" mass="7" diaginertia=".015 .13 .13"/>
          <geom class="housing" fromto="0 -.062 0 0 .062 0" size=".061"/>
          <geom class="cap" fromto="0 .06 0 0 .072 0" size=".054"/>
          <geom class="link" fromto="0 0 0 .425 0 0" size=".046"/>
          <geom class="housing" fromto=".425 -.07 0 .425 .06 0" size=".058"/>
          <geom class="cap" fromto=".425 .06 0 .425 .07 0" size=".051"/>
          <body name="forearm_link" pos=".425 -.131 0" gravcomp="1">
            <joint name="joint2" class="arm"/>
            <inertial pos=".2 0 0" mass="2.3" diaginertia=".004 .031 .031"/>
            <geom class="housing" fromto="0 -.045 0 0 .059 0" size=".054"/>
            <geom class="cap" fromto="0 -.054 0 0 -.045 0" size=".047"/>
            <geom class="link" fromto="0 0 0 .392 0 0" size=".036"/>
            <geom class="housing" fromto=".392 -.045 0 .392 .06 0" size=".041"/>
            <geom class="cap" fromto=".392 -.054 0 .392 -.045 0" size=".036"/>
            <body name="wrist_1_link" pos=".392 0 0" gravcomp="1">
              <joint name="joint3" class="arm"/>
              <inertial pos="0 .12 0" mass="1.2" diaginertia=".003 .003 .003"/>
              <geom class="link" fromto="0 .06 0 0 .127 0" size=".036"/>
              <geom class="housing" fromto="0 .127 -.052 0 .127 .046" size=".04"/>
              <geom class="cap" fromto="0 .127 .046 0 .127 .055" size=".035"/>
              <body name="wrist_2_link" pos="0 .127 0" gravcomp="1">
                <joint name="joint4" class="arm" axis="0 0 -1"/>
                <inertial pos="0 0 -.1" mass="1.2" diaginertia=".003 .003 .003"/>
                <geom class="link" fromto="0 0 -.05 0 0 -.1" size=".036"/>
                <geom class="housing" fromto="0 -.046 -.1 0 .055 -.1" size=".04"/>
                <geom class="cap" fromto="0 -.055 -.1 0 -.046 -.1" size=".035"/>
                <body name="wrist_3_link" pos="0 0 -.1" gravcomp="1">
                  <joint name="joint5" class="arm"/>
                  <inertial pos="0 .08 0" mass=".2" diaginertia=".0002 .0002 .0002"/>
                  <geom class="link" fromto="0 .055 0 0 .1 0" size=".036"/>
                  <body name="flange" pos="0 .1 0" quat="1 -1 0 0" gravcomp="1">
                    <inertial pos="$tool_com" mass="$tool_mass" diaginertia=".002 .002 .001"/>
                    <site name="sensor" group="5"/>
                    <site name="tcp" pos="0 0 $tcp_offset" group="5"/>
                    <geom class="cap" fromto="0 0 0 0 0 .012" size=".039"/>
                    <geom class="housing" fromto="0 0 .012 0 0 .06" size=".034"/>
                    <geom class="housing" type="box" pos="0 0 .075" size=".022 .056 .019"/>
                    $wrist_mount
                    <!-- The fingers give a little, as real ones do. Rigid ones would make every touch an impact. -->
                    <body name="hand" pos="0 0 $tcp_offset" gravcomp="1">
                      <joint class="flexure" axis="1 0 0"/>
                      <joint class="flexure" axis="0 1 0"/>
                      <joint class="flexure" axis="0 0 1"/>
                      <inertial pos="0 0 -.06" mass=".04" diaginertia="2e-5 2e-5 2e-5"/>
                      $cup
                      <body name="left_finger" gravcomp="1">
                        <joint name="left" class="finger" axis="0 1 0"/>
                        <inertial pos="0 0 -.03" mass=".03" diaginertia="1e-5 1e-5 1e-5"/>
                        <geom name="left_pad" class="pad" pos="0 .003 0"/>
                        <geom class="tip" pos="0 .003 .011"/>
                        <geom class="link" type="box" pos="0 .009 -.03" size=".01 .004 .04"/>
                      </body>
                      <body name="right_finger" gravcomp="1">
                        <joint name="right" class="finger" axis="0 -1 0"/>
                        <inertial pos="0 0 -.03" mass=".03" diaginertia="1e-5 1e-5 1e-5"/>
                        <geom name="right_pad" class="pad" pos="0 -.003 0"/>
                        <geom class="tip" pos="0 -.003 .011"/>
                        <geom class="link" type="box" pos="0 -.009 -.03" size=".01 .004 .04"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>

    <body name="surroundings">
      <geom class="fixture" type="plane" size="1 1 1" group="5"/>
      $fixture
    </body>
    $object
  </worldbody>

  <tendon>
    <fixed name="width"><joint joint="left" coef="1"/><joint joint="right" coef="1"/></fixed>
  </tendon>
  <equality><joint joint1="left" joint2="right" solref=".004 1" solimp=".99 .999 .001"/></equality>
  <actuator>$servos</actuator>

  <sensor>
    <force name="force" site="sensor"/>
    <torque name="torque" site="sensor"/>
    <framepos name="tcp_position" objtype="site" objname="tcp"/>
    <framequat name="tcp_quaternion" objtype="site" objname="tcp"/>
    <framelinvel name="tcp_velocity" objtype="site" objname="tcp"/>
    <frameangvel name="tcp_spin" objtype="site" objname="tcp"/>
    <tendonpos name="width" tendon="width"/>
    <tendonactuatorfrc name="finger_force" tendon="width"/>
    <framepos name="object_position" objtype="xbody" objname="object"/>
    <framequat name="object_quaternion" objtype="xbody" objname="object"/>
    <framepos name="in_hand_position" objtype="xbody" objname="object" reftype="xbody" refname="hand"/>
    <framequat name="in_hand_quaternion" objtype="xbody" objname="object" reftype="xbody" refname="hand"/>
    <contact name="left_on_object" body1="left_finger" subtree2="object" reduce="netforce" data="force pos"/>
    <contact name="right_on_object" body1="right_finger" subtree2="object" reduce="netforce" data="force pos"/>
    <contact name="cup_on_object" body1="hand" subtree2="object" reduce="netforce" data="force pos"/>
    <contact name="on_tool" subtree1="surroundings" subtree2="hand" reduce="netforce" data="force pos"/>
    <contact name="on_object" subtree1="surroundings" subtree2="object" reduce="netforce" data="force pos"/>
  </sensor>
  $scenery
</mujoco>
