<!-- Only looked at: nothing here collides. -->
<asset>
  <texture type="skybox" builtin="gradient" rgb1=".8 .85 .92" rgb2=".55 .62 .72" width="64" height="64"/>
  <texture name="tiles" type="2d" builtin="checker" rgb1=".47 .53 .61" rgb2=".44 .5 .58" width="256" height="256"/>
  <texture name="grid" type="2d" builtin="flat" rgb1=".82 .73 .6" mark="edge" markrgb=".72 .63 .5" width="96" height="96"/>
  <material name="floor" texture="tiles" texrepeat="8 8"/>
  <material name="bench" texture="grid" texrepeat="14 16" specular=".1"/>
  <material name="blue" rgba=".2 .45 .85 1" specular=".2"/>
  <material name="green" rgba=".2 .65 .42 1" specular=".2"/>
  <material name="yellow" rgba=".98 .8 .2 1" specular=".3"/>
  <material name="white" rgba=".97 .97 .95 1" specular=".3"/>
</asset>
<worldbody>
  <light pos="1.3 .5 2.4" dir="-.4 -.22 -1" diffuse=".5 .49 .46" specular=".25 .25 .25" cutoff="35" exponent="0"/>
  <light type="directional" dir="-.3 1 -.5" diffuse=".16 .17 .2" specular="0 0 0" castshadow="false"/>
  <geom type="plane" size="4 4 1" pos="0 0 -.75" material="floor"/>
  <geom type="box" size=".02 4 1.5" pos="-1.1 0 .75" rgba=".78 .83 .9 1"/>
  <geom type="box" size="4 .02 1.5" pos="0 1.6 .75" rgba=".82 .86 .92 1"/>
  <geom type="plane" size=".7 .8 1" pos=".3 0 -.001" material="bench"/>
  <geom type="box" size=".71 .81 .02" pos=".3 0 -.022" material="housing"/>
  <geom type="box" size=".025 .025 .36" pos=".94 .74 -.4" material="link"/>
  <geom type="box" size=".025 .025 .36" pos=".94 -.74 -.4" material="link"/>
  <geom type="box" size=".025 .025 .36" pos="-.34 .74 -.4" material="link"/>
  <geom type="box" size=".025 .025 .36" pos="-.34 -.74 -.4" material="link"/>

  <geom name="blue_mat" type="box" size=".075 .075 .001" pos=".52 -.17 -.0005" material="blue"/>
  <geom name="green_mat" type="box" size=".075 .075 .001" pos=".52 .17 -.0005" material="green"/>

  <geom type="cylinder" size=".04 .048" pos=".72 .33 .048" material="white"/>
  <geom type="cylinder" size=".035 .001" pos=".72 .33 .096" rgba=".3 .17 .08 1"/>
  <geom type="sphere" size=".032" pos=".27 -.33 .032" material="yellow"/>
  <body pos="-.2 .48 0" euler="0 0 .2">
    <geom type="box" size=".13 .09 .003" pos="0 0 .003" material="housing"/>
    <geom type="box" size=".13 .003 .03" pos="0 .09 .03" material="housing"/>
    <geom type="box" size=".13 .003 .03" pos="0 -.09 .03" material="housing"/>
    <geom type="box" size=".003 .093 .03" pos=".13 0 .03" material="housing"/>
    <geom type="box" size=".003 .093 .03" pos="-.13 0 .03" material="housing"/>
    <geom type="box" size=".025 .025 .04" pos=".06 .02 .046" euler="0 0 .5" material="yellow"/>
    <geom type="cylinder" size=".028 .045" pos="-.04 0 .051" material="blue"/>
  </body>
</worldbody>
