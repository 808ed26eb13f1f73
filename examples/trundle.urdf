<?xml version="1.0"?>
<!-- A small robot with two driven wheels, a caster and a lidar: robosim show examples/trundle.urdf
     Lengths are in metres. x points ahead, y to the left and z up. -->
<robot name="trundle">
  <material name="teal"><color rgba="0.1 0.55 0.55 1"/></material>
  <material name="black"><color rgba="0.15 0.15 0.15 1"/></material>

  <link name="base_link">
    <visual>
      <origin xyz="-0.03 0 0.02"/>
      <geometry><box size="0.2 0.14 0.06"/></geometry>
      <material name="teal"/>
    </visual>
    <collision>
      <origin xyz="-0.03 0 0.02"/>
      <geometry><box size="0.2 0.14 0.06"/></geometry>
    </collision>
    <inertial>
      <origin xyz="-0.03 0 0.02"/>
      <mass value="1.2"/>
      <inertia ixx="0.00232" iyy="0.00436" izz="0.00596" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <link name="left_wheel">
    <visual>
      <origin rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.02"/></geometry>
      <material name="black"/>
    </visual>
    <collision>
      <origin rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.02"/></geometry>
    </collision>
    <inertial>
      <mass value="0.05"/>
      <inertia ixx="0.000022" iyy="0.00004" izz="0.000022" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="left_axle" type="continuous">
    <parent link="base_link"/>
    <child link="left_wheel"/>
    <origin xyz="0 0.085 0"/>
    <axis xyz="0 1 0"/>
    <limit velocity="10" effort="0.2"/> <!-- 10 rad/s on a wheel of 0.04 m is 0.4 m/s -->
  </joint>

  <link name="right_wheel">
    <visual>
      <origin rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.02"/></geometry>
      <material name="black"/>
    </visual>
    <collision>
      <origin rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.02"/></geometry>
    </collision>
    <inertial>
      <mass value="0.05"/>
      <inertia ixx="0.000022" iyy="0.00004" izz="0.000022" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="right_axle" type="continuous">
    <parent link="base_link"/>
    <child link="right_wheel"/>
    <origin xyz="0 -0.085 0"/>
    <axis xyz="0 1 0"/>
    <limit velocity="10" effort="0.2"/>
  </joint>

  <link name="caster">
    <visual>
      <geometry><sphere radius="0.015"/></geometry>
      <material name="black"/>
    </visual>
    <collision>
      <geometry><sphere radius="0.015"/></geometry>
    </collision>
  </link>
  <joint name="caster_mount" type="fixed">
    <parent link="base_link"/>
    <child link="caster"/>
    <origin xyz="-0.11 0 -0.025"/>
  </joint>

  <link name="laser">
    <visual>
      <geometry><cylinder radius="0.035" length="0.03"/></geometry>
      <material name="black"/>
    </visual>
  </link>
  <joint name="laser_mount" type="fixed">
    <parent link="base_link"/>
    <child link="laser"/>
    <origin xyz="0.02 0 0.065"/>
  </joint>

  <!-- URDF has no words for a sensor, so robots describe their lidars in Gazebo's. -->
  <gazebo reference="laser">
    <sensor name="lidar" type="gpu_lidar">
      <lidar>
        <scan>
          <horizontal>
            <samples>180</samples>
            <min_angle>-3.1416</min_angle>
            <max_angle>3.1416</max_angle>
          </horizontal>
        </scan>
        <range><min>0.04</min><max>4</max></range>
        <noise><type>gaussian</type><stddev>0.005</stddev></noise>
      </lidar>
    </sensor>
  </gazebo>
</robot>
