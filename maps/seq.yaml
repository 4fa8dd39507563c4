# Sequential Goals: find red, then cyan.
# For more maps: memq maps generate seq --count 1000 --out more.yaml
version: 1
recipe: seq
steps: 50
penalty: -0.04

# Built in: # wall, + low wall, . floor, S start.
legend:
  R: red
  C: cyan

# The second goal also starts the opposite chain, so its reward is 1.5 - 0.5 = 1.
rewards:
  - {visit: [R, C], reward: [0.5, 1.5]}
  - {visit: [C, R], reward: [-0.5, -1.5]}

train:
  - |
    #########
    #SSSSSSS#
    #SSSSSSC#
    #S+SS+SS#
    #SS+++SS#
    #SSSS+++#
    #+SSSSSS#
    #SSRSSSS#
    #########
  - |
    #########
    #SSSS+S+#
    #S+CS+S+#
    #SSSSRS+#
    #SSS+SS+#
    #S+++S++#
    #S+SSSS+#
    #+++++++#
    #########
  - |
    #########
    #SS+SS++#
    #SS+S+++#
    #SSSSS++#
    #++SSS++#
    #SSRSC++#
    #+++++++#
    #+++++++#
    #########
  - |
    #########
    #SSS+C++#
    #+SS+S++#
    #SS+SR++#
    #S+SS+++#
    #SSSSS++#
    #+++++++#
    #+++++++#
    #########

valid:
  - |
    #########
    #SSSSSSS#
    #++++++S#
    #RCSSSSS#
    #SSSS+SS#
    #SS+++SS#
    #+SSSSSS#
    #SS+SSSS#
    #########

unseen:
  - |
    #########
    #S+SSS++#
    #SS++S++#
    #+SSRS++#
    #SSSCS++#
    #S+SSS++#
    #+++++++#
    #+++++++#
    #########
  - |
    #########
    #SS+SS++#
    #+SRS+++#
    #SS++S++#
    #SSSSS++#
    #S+SSC++#
    #+++++++#
    #+++++++#
    #########

large:
  steps: 100
  penalty: -0.02
  maps:
    - |
      ############
      #SSSSSSS+SS#
      #SSSSSS+SSS#
      #SSSSSSSS+S#
      #S+S+++SSS+#
      #SS+SSR+++S#
      #SS+++SSS+S#
      #S++SSSSSSS#
      #S+SSSSSSSS#
      #SSSSSSSSSS#
      #CS+SSSSSSS#
      ############
